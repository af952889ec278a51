"""Choose heads and window length, with labels and without, and then the threshold."""

from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics
from skstgcl.model_selection import TunedThresholdDetector, make_anomaly_scorer

data = make_cloud_metrics(6, train_anomaly_ratio=0.05, random_state=0)
detector = AdaptiveSTGraphDetector(max_epochs=1, random_state=0)
grid = {"n_heads": [2, 4], "window_length": [8, 16]}
cv = TimeSeriesSplit(2, test_size=720)

labelled = GridSearchCV(detector, grid, cv=cv, scoring=make_anomaly_scorer("roc_auc"))
labelled.fit(data.train, data.train_labels)
unlabelled = GridSearchCV(detector, grid, cv=cv).fit(data.train)

for name, search in [("with labels", labelled), ("without labels", unlabelled)]:
    precision = search.best_estimator_.score(data.test, data.test_labels)
    print(f"{name}: {search.best_params_}, test average precision {precision:.2f}")

tuned = TunedThresholdDetector(labelled.best_estimator_).fit(data.train, data.train_labels)
print(
    f"tuned threshold: {tuned.offset_:.2f}, test F1 {tuned.score(data.test, data.test_labels):.2f}"
)
