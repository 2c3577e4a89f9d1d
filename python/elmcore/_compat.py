"""What earlier releases called things, and how they laid out their state.

When a layout changes, raise its version here, convert the old one, and add files to tests/saved.
A key that only comes to be added is optional for its reader instead.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

ESTIMATOR_VERSION = 1  # before it, the state was the estimator's __dict__
CHAIN_VERSION = 3  # before it, the state was a scaling, layers and an output stage
COLUMNS_VERSION = 2  # before it, the examples were values of the training rows
LEARNER_VERSION = 2  # adds the sample of the stream, the tilt and the wear

# The modules that pickles name, and the classes that they held.
_OLD_MODULES = {
    "_chain": ["Chain"],
    "_dpelm": ["DPELMClassifier", "DPELMRegressor"],
    "_elm": ["ELMClassifier", "ELMRegressor"],
    "_helm": ["HELMClassifier", "HELMRegressor"],
    "_kernel": ["KernelELMClassifier", "KernelELMRegressor"],
    "_learner": ["Learner"],
    "_mlelm": ["MLELMClassifier", "MLELMRegressor"],
    "_onnx": ["to_onnx"],
    "_oselm": ["OSELMClassifier", "OSELMRegressor", "WarmUp"],
    "_predictor": ["Predictor", "freeze"],
    "_sdae": ["SDAE"],
    "_sdae_dpelm": ["SDAEDPELMClassifier", "SDAEDPELMRegressor"],
    "_transformers": ["ELMAutoencoder", "RandomFeatures"],
}


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        package, _, own = self.__name__.partition(".")
        if name not in _OLD_MODULES[own]:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        home = import_module(package)
        return getattr(home, name if name in home.__all__ else f"_{name}")


def offer_old_modules() -> None:
    sys.modules.update({f"elmcore.{name}": _OldModule(f"elmcore.{name}") for name in _OLD_MODULES})


def refuse_newer(version: int, newest: int) -> None:
    if version > newest:
        raise ValueError("this model was pickled by a newer elmcore; upgrade to open it")


def estimator_state(state: dict[str, Any]) -> dict[str, Any]:
    if "state_version" not in state:
        return {"parameters": {}, "fitted": {}, "others": state}
    refuse_newer(state["state_version"], ESTIMATOR_VERSION)
    return state


def steps_of_chain(state: dict[str, Any]) -> Any:
    refuse_newer(state["version"], CHAIN_VERSION)
    if state["version"] == CHAIN_VERSION:
        return state["steps"]

    def affine(*rows: Any) -> Any:
        return "affine", {"affine": np.array(np.broadcast_arrays(*rows), np.float64)}

    steps = [affine(state["offset"], state["scale"], 0)]
    if state["per_sample"]:
        steps.append(("normalize standard", {}))
    for layer in state["layers"]:
        arrays = {name: values for name, values in layer.items() if name != "activation"}
        steps.append((f"dense {layer['activation']}", arrays))
    if len(state["output_scale"]):
        steps.append(affine(0, state["output_scale"], state["output_offset"]))
    return steps
