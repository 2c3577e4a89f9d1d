"""Converts the module names and the state layouts of earlier releases.

When a layout changes, raise its version here, convert the old one, and add files to tests/saved. A
new key needs no new version if its reader treats it as optional.
"""

import sys
from collections import Counter
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from . import _elmcore as core

ESTIMATOR_VERSION = 2  # 1 had no reader, targets or stream; 0 was one flat dict
CHAIN_VERSION = 3  # before it, the state was a scaling, layers and an output stage
COLUMNS_VERSION = 2  # before it, the examples were values of the training rows
STREAM_VERSION = 1

# The modules that pickles name, and the classes that they held.
_OLD_MODULES = {
    "_chain": ["Chain"],
    "_dpelm": ["DPELMClassifier", "DPELMRegressor"],
    "_elm": ["ELMClassifier", "ELMRegressor"],
    "_helm": ["HELMClassifier", "HELMRegressor"],
    "_kernel": ["KernelELMClassifier", "KernelELMRegressor"],
    "_learner": ["Learner"],
    "_mlelm": ["MLELMClassifier", "MLELMRegressor"],
    "_oselm": ["OSELMClassifier", "OSELMRegressor", "WarmUp"],
    "_predictor": ["Predictor"],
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


class _OldPart:
    """A class that held a part of a stream's state, up to format 6."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state


class Learner(_OldPart):
    parts: dict[str, Any] | None = None  # of a stream, if the C library has gone on since


class Sightings(_OldPart): ...


class WarmUp(_OldPart): ...


OLD_PARTS = Learner, Sightings, WarmUp


def is_outdated(tag: str, body: Any, file: core.ModelFile) -> bool:
    return tag in ("Learner", "Sightings", "WarmUp") and (body is None or file.has("online.newer"))


def in_place_of(tag: str, file: core.ModelFile) -> Learner | None:
    learner = Learner()
    learner.parts = core.Stream.state_in(file) if tag == "Learner" else None
    return learner if learner.parts else None


def made_in_c(file: core.ModelFile) -> dict[str, Any]:
    """The state of the stream in a file that the C library wrote."""
    parts = core.Stream.state_in(file)
    if file.has("design"):
        gain, scaling = file.read("design").view("<f8").tolist()
        kind, hidden = next(step for step in parts["steps"] if "weights" in step[1])
        codes = hidden["mixed"][0] if "mixed" in hidden else []  # linear nodes come last
        activation = codes[0] if len(codes) else core.ALL_ACTIVATIONS.index(kind[len("dense ") :])
        chosen = [np.count_nonzero(np.equal(codes, 0)), activation, scaling, gain]
        parts["arrays"]["chosen"] = np.array(chosen, np.float64)
    return parts


def online_ridge_state(state: dict[str, Any]) -> dict[str, Any]:
    if "_learner" in state:
        state["_native"] = state.pop("_learner").state
    return state


def estimator_state(state: dict[str, Any], has_targets: bool) -> dict[str, Any]:
    """All attributes in one dict."""
    version = state.get("state_version", 0)
    refuse_newer(version, ESTIMATOR_VERSION)
    found = state["parameters"] | state["fitted"] | state["others"] if version else dict(state)
    if version == ESTIMATOR_VERSION or "_chain" not in found:
        return found
    if has_targets:
        shape, flags = found.pop("_target_shape", ()), found.pop("_flags", None)
        found["_targets"] = {"classes": found.pop("classes_", None), "flags": flags, "shape": shape}
    if "_fixed" in found:
        found["_fixed"] = dict(
            zip(("n_hidden", "alpha", "forgetting"), found["_fixed"], strict=False)
        )
    if (columns := found.pop("_columns", None)) is not None:
        found["_reader"] = {"columns": columns}
    readout = found.pop("_readout", None)
    if isinstance(readout, Learner):
        found["_stream"] = _stream_of(readout, found)
    elif readout is not None:
        found["_warm_start"] = readout
    found.pop("_watch", None)
    return found


def _stream_of(learner: Learner, old: dict[str, Any]) -> dict[str, Any]:
    """Builds a stream's state, and removes from ``old`` the attributes that moved into it."""
    chain, sharpness = old.pop("_chain").native, old.pop("_sharpness", 1.0)
    warm_up, monitor, sightings, noise = (
        old.pop(name, None) for name in ("_warm_up", "_watch", "_sightings", "_noise")
    )
    targets = old.get("_targets", {"classes": None})
    labels = targets["classes"] if targets.get("flags") is None else None
    parts = learner.parts or {
        "steps": chain.steps(),
        "classes": 0 if labels is None else len(labels),
        "sharpness": 0 if targets["classes"] is None else sharpness,
        "arrays": _arrays_of(learner.state),
    }
    arrays = parts["arrays"]
    if "offset_" in old:
        timing = old.pop("_fresh_for", 0), old.pop("_unsampled_for", 0)
        arrays["threshold"] = np.array([-old["offset_"], *timing])
        arrays["contamination"] = np.array([old["contamination"], old.get("novelty", True)], float)
    elif not learner.parts and (intervals := learner.state.get("intervals")):
        parts["steps"].append(("intervals", intervals))
        arrays.update(widths=intervals["widths"], drift=learner.state["drift"])
    if noise is not None and noise.size:
        arrays.setdefault("noise", noise)
    for name in ("_intervals", "_spread", *("solver_", "growth_curve_") * ("n_warmup" in old)):
        old.pop(name, None)

    reader = old.get("_reader") if "n_warmup" in old else None
    if search := warm_up.state if warm_up else monitor:
        arrays.update(_search_of(search))
    if warm_up:
        _keep_first_rows(arrays, warm_up.state["chunks"], labels, reader, sightings)
    elif reader:
        _open_categories(reader, sightings)
    if search and reader:  # it now has the plan of columns, and its sample has cells
        columns = reader["columns"]
        parts["steps"].insert(0, ("columns", columns.step))
        kinds = ("number", "date", "category", "unused")
        arrays["types"] = np.array([*map(kinds.index, columns.schema.types)], np.float64)
        for name in {"sample", "rows"} & arrays.keys() if not warm_up else ():
            known, encoded = np.hsplit(arrays[name], [-len(columns.step["plan"])])
            arrays[name] = np.hstack([known, _cells_of(encoded, columns)])
    return parts | {"dtype": chain.dtype}


def _arrays_of(state: dict[str, Any]) -> dict[str, Any]:
    names = "alpha", "forgetting", "held_penalty", "rows", "weight_divisor"
    kept = state.keys() & {"pivots", "upper", "sample", "tilt"}
    arrays = {name: state[name] for name in kept}
    arrays.update(settings=[state[name] for name in names], stream=[state.get("count", 0), 0])
    return {name: np.asarray(each, np.float64) for name, each in arrays.items() if np.size(each)}


def _search_of(old: dict[str, Any]) -> dict[str, Any]:
    """The stream's tuning arrays, from the old state of its warm-up or of its drift monitor."""
    options = old["options"]
    search = [options["nodes"], options.get("linear", False)]
    for name, known in (("activation", core.ALL_ACTIVATIONS), ("scaling", core.SCALINGS)):
        search.append(-1 if options[name] is None else known.index(options[name]))
    search += [options["gain"] or -1, options["alpha"] or -1, *divmod(options["seed"], 2**32)]
    monitor = [old.get(name, 0) for name in ("explained", "retries", "wait", "next_wait")]
    arrays: dict[str, Any] = {
        "search": [*search, old.get("length", 0), 8 * old["dtype"].itemsize],
        "monitor": monitor,
    }
    if "profile" in old and np.isfinite(old["profile"]).all():
        arrays["monitored"] = np.column_stack([old["profile"], [0, 0.02]])  # no cell is unread
    return {name: np.array(values, np.float64) for name, values in arrays.items()}


def _with_categories(reader: dict[str, Any], categories: Any, singletons: Any) -> None:
    schema = replace(reader["columns"].schema, categories=tuple(map(tuple, categories)))
    reader.update(columns=replace(reader["columns"], schema=schema), singletons=tuple(singletons))


def _open_categories(reader: dict[str, Any], sightings: Sightings | None) -> None:
    """Drops the unused category slots that old files list at the end of each column."""
    known = [[text for text in texts if text] for texts in reader["columns"].schema.categories]
    once = sightings.state["once"] if sightings else [()] * len(known)
    _with_categories(reader, known, (dict.fromkeys(texts, -1) for texts in once))


def _keep_first_rows(
    arrays: dict[str, Any],
    chunks: Any,
    labels: Any,
    reader: dict[str, Any] | None,
    sightings: Sightings | None,
) -> None:
    """Turns the rows of an old warm-up into the stream's sample, with the model's codes."""
    x, y, weights = (np.concatenate(each) for each in zip(*chunks, strict=True))
    if reader and sightings:
        known = [[*texts] for texts in reader["columns"].schema.categories]
        once: list[dict[str, int]] = [{} for _ in known]
        for j, texts in enumerate(sightings.state["categories"]):
            if not texts:
                continue
            given = x[:, j].copy()
            for code, count in Counter(given[given >= 0].astype(int).tolist()).items():
                text = texts[code]
                if text in known[j]:
                    x[given == code, j] = known[j].index(text)
                    continue
                x[given == code, j] = len(known[j])
                once[j] |= {text: len(known[j])} if count == 1 else {}
                known[j].append("" if count == 1 else text)
        _with_categories(reader, known, once)
        columns = reader["columns"]
        schema = replace(columns.schema, types=tuple(sightings.state["types"]))
        reader["columns"] = replace(columns, schema=schema)
    y = y if labels is None else np.searchsorted(labels, y)
    rows = np.column_stack([np.zeros(len(x)), np.arange(len(x)), weights, y, x])[weights > 0]
    arrays.pop("sample", None)
    arrays.update(rows=rows, stream=np.array([len(rows), 0.0]))


def _cells_of(encoded: Any, columns: Any) -> Any:
    """Recovers cells from encoded rows. Old streams had no target encoding, so this is possible."""
    cells = np.full((len(encoded), len(columns.schema.types)), np.nan)
    cells[:, np.array(columns.schema.types) == "category"] = -1
    outputs = zip(columns.step["plan"].tolist(), encoded.T, strict=True)
    for (column, kind, code, _, of_gap), values in outputs:
        if kind == 0:
            cells[:, int(column)] = values
        elif kind == 1 or (kind == 2 and of_gap == 1):
            cells[values == 1, int(column)] = code if kind == 1 else np.nan
    return cells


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
