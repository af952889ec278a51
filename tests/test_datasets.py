import numpy as np
import pandas as pd
import pytest

from skstgcl.datasets import make_cloud_metrics


@pytest.fixture(scope="module")
def faulty():
    return make_cloud_metrics(anomaly_ratio=0.2, random_state=0)


@pytest.fixture(scope="module")
def clean():
    return make_cloud_metrics(anomaly_ratio=0, random_state=0)


def test_layout(clean):
    assert clean.train.shape == (4320, 300)
    assert {name.split("-")[0] for name in clean.train.columns.unique(0)} == {
        "network",
        "compute",
        "storage",
    }
    assert (clean.train >= 0).all(axis=None)
    assert clean.train["network-00", "throughput"].autocorr(1440) > 0.7
    assert (clean.graph.start > clean.train.index[0]).any()
    assert (clean.graph.end < clean.test.index[-1]).any()


@pytest.mark.parametrize("ratio", [0.01, 0.2, 0.5])
def test_labels_cover_the_ratio_and_match_the_faults(ratio):
    data = make_cloud_metrics(5, anomaly_ratio=ratio, train_anomaly_ratio=ratio, random_state=1)
    for labels in (data.train_labels, data.test_labels):
        assert labels.mean() == pytest.approx(ratio, abs=1e-3)
    labels = pd.concat([data.train_labels, data.test_labels])
    assert sum(labels[f.start : f.end].sum() for f in data.faults.itertuples()) == labels.sum()


def test_faults_reach_callers_with_a_delay(faulty, clean):
    fault = next(f for f in faulty.faults.itertuples() if f.kind == "latency")
    calls = faulty.graph[faulty.graph.target == fault.culprit]
    caller = calls.source.iloc[0]
    ratio = (faulty.test / clean.test)[fault.start : fault.end].xs("latency", axis=1, level=1)
    assert ratio[fault.culprit].iloc[0] > 1.1
    assert ratio[caller].iloc[0] == pytest.approx(1, abs=0.01)
    assert ratio[caller].iloc[3] > 1.02


def test_decoupling_stays_in_the_usual_range(faulty, clean):
    faults = faulty.faults[faulty.faults.kind == "decoupling"]
    assert len(faults)
    for fault in faults.itertuples():
        series = fault.culprit, "throughput"
        during = faulty.test[series][fault.start : fault.end]
        assert during.between(clean.train[series].min(), clean.train[series].max()).all()
        assert abs(np.log(during / clean.test[series]).mean()) > 0.1


def test_failed_nodes_are_missing_and_never_culprits():
    data = make_cloud_metrics(anomaly_ratio=0.3, node_failure_ratio=0.2, random_state=0)
    assert len(data.failed) == 10
    assert data.test[data.failed].isna().all(axis=None)
    assert data.test.drop(columns=data.failed, level=0).notna().all(axis=None)
    assert not data.faults.culprit.isin(data.failed).any()


def test_bad_ratio_is_named():
    with pytest.raises(ValueError, match="anomaly_ratio"):
        make_cloud_metrics(anomaly_ratio=2)
