"""The options and results that networks with a random hidden layer share."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from .. import _elmcore as core
from .._data import checks
from .network import Job

FITTED = frozenset(
    {"n_hidden_", "activation_", "alpha_", "gain_", "scaling_", "solver_", "growth_curve_"}
)
_SOLVERS = ("auto", "exact", "rounded", "iterative")


def layer_options(model: Any, scalings: tuple[str, ...] = core.SCALINGS) -> dict[str, Any]:
    """The core's options for the hidden layer. Giving ``n_hidden`` turns off the linear path."""
    return {
        "encoder_widths": [],
        "linear": checks.is_auto(model.n_hidden),
        "nodes": checks.auto_or(checks.count, "n_hidden", model.n_hidden),
        "scaling": checks.auto_or_choice("scaling", model.scaling, scalings),
        "gain": checks.auto_or(checks.gain, "gain", model.gain),
        "alpha": checks.auto_or(checks.number, "alpha", model.alpha),
        "seed": model._seed(),
    }


def activation_of(model: Any) -> str | None:
    return checks.auto_or_choice("activation", model.activation, core.ACTIVATIONS)


def _precision(model: Any, job: Job) -> np.dtype[Any]:
    if checks.choice("solver", model.solver, _SOLVERS) != "iterative":
        return job.dtype
    precision = checks.precision(np.float32 if model.dtype is None else model.dtype)
    if precision != np.float32 or model.prune is not None or not job.classes:
        raise ValueError(
            "solver='iterative' keeps two digits, so it is for classifiers in float32, without "
            "prune; use 'auto' or 'exact'"
        )
    return precision


def trained_network(job: Job, options: dict[str, Any], dtype: np.dtype[Any]) -> core.Network:
    settings = core.NetworkOptions(**options)
    return core.train_network(
        job.x, job.y, job.classes, job.weights, job.groups, settings, dtype, job.progress
    )


def train(model: Any, job: Job, options: dict[str, Any]) -> core.Network:
    """Adds the options of size and solver, and leaves the result on the model."""
    dtype, pruned = _precision(model, job), None
    if model.prune is not None:
        pruned = checks.auto_or(checks.count, "prune", model.prune) or 0
    options = options | {
        "linear": options["linear"] and not options["encoder_widths"],
        "most_nodes": checks.auto_or(checks.count, "max_hidden", model.max_hidden),
        "pruned_nodes": pruned,
        "solver": model.solver,
    }
    network = trained_network(job, options, dtype)
    if model.solver == "iterative" != network["solver"]:
        warnings.warn(
            "solver='iterative' gave way to the normal equations: alpha is too small for a "
            "hidden layer of bytes, or there are too few rows",
            stacklevel=4,
        )
    model._keep_trained(network)
    model.n_hidden_, model.activation_ = network["nodes"], network["activation"]
    model.alpha_, model.gain_ = network["alpha"], network["gain"]
    model.scaling_, model.solver_ = network["scaling"], network["solver"]
    model.loss_ = "hinge" if network["hinge"] else "squared"
    model.growth_curve_ = dict(network["growth"])
    return network
