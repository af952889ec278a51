import os
import subprocess
import sys

import joblib
import numpy as np
import pytest
import torch
from helpers import quick
from skorch.callbacks import Callback

from skstgcl.baselines import ENCODERS, BaselineDetector

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

SCORE = "import joblib, numpy; d, X = joblib.load('in'); numpy.save('out', d.score_samples(X))"


class ForbidWaiting(Callback):
    """After the first epoch has warmed up, makes torch raise if a batch waits for the GPU."""

    def on_batch_begin(self, net, **kwargs):
        assert net.module_.graph.sources.is_cuda
        torch.cuda.set_sync_debug_mode("error" if len(net.history) > 1 else "default")

    def on_batch_end(self, net, **kwargs):
        torch.cuda.set_sync_debug_mode("default")


def test_no_batch_waits_for_the_gpu(small):
    fitted = quick(device="auto", max_epochs=2, callbacks=[ForbidWaiting()]).fit(small.train)
    assert len(fitted.history_) == 2


def test_a_model_from_the_gpu_scores_the_same_without_one(data, tmp_path):
    fitted = quick(device="cuda").fit(data.train)
    joblib.dump((fitted, data.test), tmp_path / "in")
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", SCORE], cwd=tmp_path, env=no_gpu, check=True)
    on_cpu, stream = np.load(tmp_path / "out.npy"), fitted.stream()
    np.testing.assert_allclose(fitted.score_samples(data.test), on_cpu, atol=5e-3)
    streamed = [stream.update(data.test[:1]), stream.update(data.test[1:])]
    np.testing.assert_allclose(np.concatenate(streamed), on_cpu, atol=5e-3)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_baselines_agree_with_the_cpu(small, encoder):
    fitted = BaselineDetector(encoder, max_epochs=1, device="cuda").fit(small.train)
    on_gpu = fitted.score_samples(small.test)
    on_cpu = fitted.set_params(device="cpu").score_samples(small.test)
    np.testing.assert_allclose(on_gpu, on_cpu, atol=5e-3)
