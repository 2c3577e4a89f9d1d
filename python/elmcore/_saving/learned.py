"""An estimator for a learner that the C library made."""

from typing import Any

from .. import _compat
from .. import _elmcore as core
from .._data.targets import Targets
from .._estimators import online
from .._estimators.oselm import OSELMClassifier, OSELMRegressor
from .._model.program import Interface
from .._model.stream import Stream
from .._model.values import Decoder, blaming_the_file


def estimator_of(file: core.ModelFile) -> Any:
    with blaming_the_file():
        interface, parts = Interface(**Decoder(file).read("interface")), _compat.made_in_c(file)
        made: Any = OSELMRegressor if interface.classes is None else OSELMClassifier
        model = made(forgetting=float(parts["arrays"]["settings"][0, 1]))
        model._stream = Stream(core.Stream.restored(**parts))
        online.keep_chosen(model)
        model.n_hidden = "auto" if model.n_linear_ else model.n_hidden_
        model.n_features_in_ = model._typical_row().shape[1]
        flat = interface.flat or interface.classes is not None
        model._targets = Targets(
            interface.classes, None, () if flat else (model._chain.native.outputs,)
        )
        online.fix(model, "forgetting")
    return model
