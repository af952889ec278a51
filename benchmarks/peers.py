"""Other detectors, behind scikit-learn's convention that a negative decision is an anomaly."""

import numpy as np
import pandas as pd
import torch
from pyod.models.iforest import IForest
from pyod.models.ts_lstm import LSTMAD
from sklearn.covariance import LedoitWolf
from sklearn.preprocessing import StandardScaler

FALSE_ALARM_RATE = 0.005


class Peer:
    """Scales by the training rows, and fills a missing value with the one before it."""

    def fit(self, X):
        self.scaler = StandardScaler().fit(X.to_numpy(float))
        self.threshold = self.learn(self.prepare(X))
        return self

    def decision_function(self, X):
        return self.threshold - self.distance(self.prepare(X))

    def prepare(self, X):
        return np.nan_to_num(self.scaler.transform(X.ffill().to_numpy(float)))

    def learn(self, rows):
        return np.quantile(self.distance(rows), 1 - FALSE_ALARM_RATE)


class ZScore(Peer):
    def distance(self, rows):
        return np.abs(rows).max(axis=1)


class Mahalanobis(Peer):
    """With a shrunk covariance and smoothing over five rows, which is its strongest form."""

    def learn(self, rows):
        self.covariance = LedoitWolf().fit(rows)
        return super().learn(rows)

    def distance(self, rows):
        return pd.Series(self.covariance.mahalanobis(rows) ** 0.5).ewm(span=5).mean().to_numpy()


class PyOD(Peer):
    """Keeps PyOD's own threshold, which flags a tenth of the training rows."""

    def __init__(self, model, seed):
        self.model, self.seed = model, seed

    def learn(self, rows):
        torch.manual_seed(self.seed)
        return self.model.fit(rows).threshold_

    def distance(self, rows):
        return self.model.decision_function(rows)


def make_peers(seed, lstmad_epochs):
    return {
        "PyOD LSTMAD": PyOD(LSTMAD(epochs=lstmad_epochs), seed),
        "PyOD IsolationForest": PyOD(IForest(random_state=seed), seed),
        "z-score": ZScore(),
        "Mahalanobis": Mahalanobis(),
    }
