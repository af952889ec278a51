"""Other detectors, behind scikit-learn's convention that a negative decision is an anomaly."""

import numpy as np
import pandas as pd
import torch
from pyod.models.iforest import IForest
from pyod.models.ts_lstm import LSTMAD
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import Ridge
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


class LinearReference(Peer):
    """A ridge regression of each logged series on its best correlated series of other services.

    A moving level comes off the residual, and a row is as bad as its worst service.
    """

    N_NEIGHBOURS, LEVEL_RATE, LEVEL_CLIP, SMOOTHING_ROWS = 6, 0.02, 2.0, 3

    def fit(self, X):
        self.service = pd.factorize(X.columns.get_level_values(0))[0]
        self.is_positive = (X.min() > 0).to_numpy()
        return super().fit(self.logs(X))

    def decision_function(self, X):
        return super().decision_function(self.logs(X))

    def logs(self, X):
        values = X.to_numpy(float)
        return pd.DataFrame(np.where(self.is_positive, np.log(values.clip(1e-9)), values))

    def learn(self, rows):
        merit = np.abs(rows.T @ rows) * (self.service[:, None] != self.service)
        self.coefficients = np.zeros(merit.shape)
        for series, sources in enumerate(np.argsort(-merit)[:, : self.N_NEIGHBOURS]):
            self.coefficients[sources, series] = (
                Ridge().fit(rows[:, sources], rows[:, series]).coef_
            )
        self.scale = (rows - rows @ self.coefficients).std(axis=0).clip(1e-3)
        return super().learn(rows)

    def distance(self, rows):
        residuals, level = (rows - rows @ self.coefficients) / self.scale, 0.0
        for residual in residuals:
            residual -= level
            level = level + self.LEVEL_RATE * residual.clip(-self.LEVEL_CLIP, self.LEVEL_CLIP)
        smooth = pd.DataFrame(residuals).ewm(span=self.SMOOTHING_ROWS).mean()
        return np.log1p(smooth**2 / 4).T.groupby(self.service).sum().max().to_numpy()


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
        "linear reference": LinearReference(),
        "PyOD LSTMAD": PyOD(LSTMAD(epochs=lstmad_epochs), seed),
        "PyOD IsolationForest": PyOD(IForest(random_state=seed), seed),
        "z-score": ZScore(),
        "Mahalanobis": Mahalanobis(),
    }
