"""The second paper's four models: two heads, each on MNIST's pixels or on an SDAE's codes."""

from typing import Any

import elmcore

MODELS = ("ELM", "DPELM", "SDAE-ELM", "SDAE-DPELM")


def head(model: str, nodes: int, seed: int = 0) -> Any:
    """Pixels share one unit, and so do codes. A range for each would magnify noise."""
    kind = elmcore.DPELMClassifier if model.endswith("DPELM") else elmcore.ELMClassifier
    return kind(nodes, scaling="common", random_state=seed)


def reads_codes(model: str) -> bool:
    return model.startswith("SDAE")
