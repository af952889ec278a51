"""The detector as the last step of a Pipeline."""

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics

data = make_cloud_metrics(8, anomaly_ratio=0.1, random_state=0)
# service__metric names and pandas output keep the services and the timestamps through each step.
train, test = (X.set_axis(X.columns.map("__".join), axis=1) for X in (data.train, data.test))

# The detector scales by itself, so a step is for other work, such as leaving metrics out.
without_disks = make_column_transformer(
    ("drop", make_column_selector("disk_io")),
    remainder="passthrough",
    verbose_feature_names_out=False,
)
pipeline = make_pipeline(without_disks, AdaptiveSTGraphDetector(random_state=0))
pipeline.set_output(transform="pandas").fit(train)
print(f"average precision: {pipeline.score(test, data.test_labels):.2f}")
print(pipeline[-1].incidents(pipeline[:-1].transform(test))[["start", "end", "nodes"]])
