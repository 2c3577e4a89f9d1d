"""The large products and solves of a fit, in PyTorch. Only the modules below import it.

The core calls them from cpp/src/training/engine/device.cpp; engine.hpp has the contracts.
"""

from __future__ import annotations

from .._data.blocks import Matrix, is_torch


def uses_torch(device: object) -> bool:
    if is_torch(device, "device"):
        return True
    if not isinstance(device, str) or (device != "cpu" and device.partition(":")[0] != "cuda"):
        error = ValueError if isinstance(device, str) else TypeError
        raise error(f"device must be 'cpu', 'cuda', 'cuda:N' or a torch.device; got {device!r}")
    return device != "cpu"


def on_device(x: Matrix, device: object) -> Matrix:
    """These rows, for a trainer that is to work on ``device``."""
    if not uses_torch(device):
        return x
    try:
        from .device import Device
    except ModuleNotFoundError as error:
        raise ImportError(
            f"device={device!r} needs PyTorch; install elmcore's extra [gpu], or use device='cpu'"
        ) from error
    return Device(x, device)
