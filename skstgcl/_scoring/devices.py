"""Which device does the work. Loads torch at first use."""

__lazy_modules__ = ["torch"]

import warnings

import torch

from skstgcl._arrays import HOST

_BYTES_PER_CELL = 32  # about twice what a fit holds of the history


def choose_device(device: str, *, must_exist: bool) -> str:
    """Scoring falls back to the CPU, so that a model fitted on a GPU works anywhere."""
    # A machine can count a GPU on which CUDA cannot start.
    n_devices = torch.cuda.device_count() if device != "cpu" and torch.cuda.is_available() else 0
    if device == "auto":
        return "cuda" if n_devices else "cpu"
    if device == "cpu" or (torch.device(device).index or 0) < n_devices:
        return device
    if must_exist:
        raise ValueError(f"device={device!r}, but torch finds no such GPU. Use 'auto' or 'cpu'.")
    warnings.warn(f"device={device!r} is not available; scoring on the CPU.", stacklevel=2)
    return "cpu"


def device_for_history(device: str, n_cells: int) -> str:
    """A history too large for the GPU stays on the host, and only its batches go to the network."""
    if not device.startswith("cuda"):
        return device
    free, _ = torch.cuda.mem_get_info(device)
    return device if _BYTES_PER_CELL * n_cells < free else HOST
