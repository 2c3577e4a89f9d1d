"""What ``max_bytes`` bounds."""

from typing import Any

from .._model.predictor import freeze


def frozen_bytes(model: Any) -> int:
    return len(freeze(model)._program().writer().as_bytes())


def too_few_bytes(most: int, least: int) -> ValueError:
    return ValueError(f"max_bytes is {most}, but the least model of this data takes {least} bytes")
