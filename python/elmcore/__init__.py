"""Extreme learning machines and their solvers, on a C++ core."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from . import _catalogue, _compat, solvers
from . import _elmcore as _core
from ._config import library_prefix, show_config
from ._model.predictor import Predictor, freeze
from ._threads import offer_the_pool as _offer_the_pool

if TYPE_CHECKING:
    from ._estimators.convolutions import RandomConvolutions
    from ._estimators.dpelm import DPELMClassifier, DPELMRegressor
    from ._estimators.elm import ELMClassifier, ELMRegressor
    from ._estimators.helm import HELMClassifier, HELMRegressor
    from ._estimators.kernel import KernelELMClassifier, KernelELMRegressor
    from ._estimators.mlelm import MLELMClassifier, MLELMRegressor
    from ._estimators.one_class import OneClassELM
    from ._estimators.oselm import OSELMClassifier, OSELMRegressor
    from ._estimators.sdae import SDAE
    from ._estimators.sdae_dpelm import SDAEDPELMClassifier, SDAEDPELMRegressor
    from ._estimators.transformers import ELMAutoencoder, RandomFeatures
    from ._model.c_header import to_c
    from ._model.onnx import to_onnx
    from ._saving.files import load, save

__version__ = _core.VERSION
_offer_the_pool()
_compat.offer_old_modules()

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
    "OneClassELM",
    "Predictor",
    "RandomConvolutions",
    "RandomFeatures",
    "SDAEDPELMClassifier",
    "SDAEDPELMRegressor",
    "freeze",
    "library_prefix",
    "load",
    "save",
    "show_config",
    "solvers",
    "to_c",
    "to_onnx",
]

# These load on first use, because scikit-learn is slow to import.
_HOMES = {
    **_catalogue.ESTIMATORS,
    "load": "._saving.files",
    "save": "._saving.files",
    "to_c": "._model.c_header",
    "to_onnx": "._model.onnx",
    # Pickles name these parts so, wherever they are defined.
    "_Chain": "._model.chain",
    "_Columns": "._data.columns",
    "_Stream": "._model.stream",
    **dict.fromkeys(("_Learner", "_Sightings", "_WarmUp"), "._compat"),
}


def __getattr__(name: str) -> Any:
    if name in ("linear_model", "plots", "vision"):
        return _import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_import_module(_HOMES[name], __name__), name.lstrip("_"))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
