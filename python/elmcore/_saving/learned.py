"""An estimator for a learner that the C library made."""

from functools import partial
from typing import Any

from .. import _compat
from .. import _elmcore as core
from .._data.targets import Targets
from .._estimators import online
from .._estimators.one_class import OneClassELM
from .._estimators.oselm import OSELMClassifier, OSELMRegressor
from .._model.program import Interface
from .._model.stream import Stream
from .._model.values import Decoder, blaming_the_file


def estimator_of(file: core.ModelFile) -> Any:
    with blaming_the_file():
        interface, parts = Interface(**Decoder(file).read("interface")), _compat.made_in_c(file)
        made: Any = OSELMRegressor if interface.classes is None else OSELMClassifier
        if interface.task == "detect":
            share, novelty = parts["arrays"]["contamination"][0].tolist()
            made = partial(OneClassELM, contamination=share, novelty=bool(novelty))
        model = made(forgetting=float(parts["arrays"]["settings"][0, 1]))
        model._stream = Stream(core.Stream.restored(**parts))
        online.keep_chosen(model)
        model.n_features_in_ = model._typical_row().shape[1]
        if interface.task == "detect":
            model.n_hidden, model.gain, model.alpha = model.n_hidden_, model.gain_, model.alpha_
            model.offset_ = -model._stream.native.threshold()
        else:
            model.n_hidden = "auto" if model.n_linear_ else model.n_hidden_
            flat = interface.flat or interface.classes is not None
            shape = () if flat else (model._chain.native.outputs,)
            model._targets = Targets(interface.classes, None, shape)
        online.fix(model, "forgetting")
    return model
