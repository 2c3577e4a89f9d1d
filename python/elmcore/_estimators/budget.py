"""Measures the file of a frozen model, whose size ``max_bytes`` limits."""

from typing import Any

from .._model.predictor import freeze


def frozen_bytes(model: Any) -> int:
    return len(freeze(model)._program().writer().as_bytes())


def too_few_bytes(most: int, least: int) -> ValueError:
    return ValueError(f"max_bytes is {most}, but the least model of this data takes {least} bytes")
