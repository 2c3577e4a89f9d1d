"""Extreme learning machines and their solvers, on a C++ core."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from . import _elmcore as _core
from . import solvers
from ._config import library_prefix, show_config
from ._predictor import Predictor, freeze
from ._threads import offer_the_pool as _offer_the_pool

if TYPE_CHECKING:
    from ._dpelm import DPELMClassifier, DPELMRegressor
    from ._elm import ELMClassifier, ELMRegressor
    from ._helm import HELMClassifier, HELMRegressor
    from ._kernel import KernelELMClassifier, KernelELMRegressor
    from ._mlelm import MLELMClassifier, MLELMRegressor
    from ._onnx import to_onnx
    from ._oselm import OSELMClassifier, OSELMRegressor
    from ._saving import load, save
    from ._sdae import SDAE
    from ._sdae_dpelm import SDAEDPELMClassifier, SDAEDPELMRegressor
    from ._transformers import ELMAutoencoder, RandomFeatures

__version__ = _core.VERSION
_offer_the_pool()

__all__ = [
    "SDAE",
    "DPELMClassifier",
    "DPELMRegressor",
    "ELMAutoencoder",
    "ELMClassifier",
    "ELMRegressor",
    "HELMClassifier",
    "HELMRegressor",
    "KernelELMClassifier",
    "KernelELMRegressor",
    "MLELMClassifier",
    "MLELMRegressor",
    "OSELMClassifier",
    "OSELMRegressor",
    "Predictor",
    "RandomFeatures",
    "SDAEDPELMClassifier",
    "SDAEDPELMRegressor",
    "freeze",
    "library_prefix",
    "load",
    "save",
    "show_config",
    "solvers",
    "to_onnx",
]

# These load on first use, because scikit-learn is slow to import.
_ESTIMATORS = {
    "DPELMClassifier": "._dpelm",
    "DPELMRegressor": "._dpelm",
    "ELMAutoencoder": "._transformers",
    "ELMClassifier": "._elm",
    "ELMRegressor": "._elm",
    "HELMClassifier": "._helm",
    "HELMRegressor": "._helm",
    "KernelELMClassifier": "._kernel",
    "KernelELMRegressor": "._kernel",
    "MLELMClassifier": "._mlelm",
    "MLELMRegressor": "._mlelm",
    "OSELMClassifier": "._oselm",
    "OSELMRegressor": "._oselm",
    "RandomFeatures": "._transformers",
    "SDAE": "._sdae",
    "SDAEDPELMClassifier": "._sdae_dpelm",
    "SDAEDPELMRegressor": "._sdae_dpelm",
}
_HOMES = {**_ESTIMATORS, "load": "._saving", "save": "._saving", "to_onnx": "._onnx"}


def __getattr__(name: str) -> Any:
    if name in ("plots", "vision"):
        return _import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
