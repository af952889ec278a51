"""sktime's transformers in a scikit-learn Pipeline, and the detector in an sktime pipeline."""

from sklearn.pipeline import make_pipeline
from sktime.transformations.lag import Lag
from sktime.transformations.summarize import WindowSummarizer

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics
from skstgcl.sktime import SktimeDetector, SktimeTransformer

data = make_cloud_metrics(8, anomaly_ratio=0.1, random_state=0)
train, test = (X.set_axis(X.columns.map("__".join), axis=1) for X in (data.train, data.test))
detector = AdaptiveSTGraphDetector(max_epochs=4, random_state=0)

# Lag 0 keeps each series itself; its rolling spread becomes one more metric of its service.
latencies = [name for name in train if name.endswith("latency")]
summaries = WindowSummarizer({"lag": [0], "std": [[0, 10]]}, target_cols=latencies, n_jobs=1)
pipeline = make_pipeline(SktimeTransformer(summaries), detector).fit(train)
print(f"average precision: {pipeline.score(test, data.test_labels):.2f}")

lags = Lag([0, 1, 2], index_out="original", remember_data=False)
print((lags * SktimeDetector(detector)).fit(train).predict(test).head())
print(SktimeDetector(detector).fit(train).predict_segments(test))
