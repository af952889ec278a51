"""The detector as the last step of a Pipeline."""

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, RobustScaler

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics

data = make_cloud_metrics(8, anomaly_ratio=0.1, random_state=0)
# service__metric names and pandas output keep the services and the timestamps through each step.
train, test = (X.set_axis(X.columns.map("__".join), axis=1) for X in (data.train, data.test))

pipeline = make_pipeline(
    FunctionTransformer(np.log1p), RobustScaler(), AdaptiveSTGraphDetector(random_state=0)
).set_output(transform="pandas")
pipeline.fit(train)
print(f"average precision: {pipeline.score(test, data.test_labels):.2f}")
print(pipeline[-1].incidents(pipeline[:-1].transform(test))[["start", "end", "nodes"]])
