"""Every public estimator and solver behind one face, for the tests of hard cases.

A subject has `fit(X, y)` and `answer(X)`. X is an array with a sample on its first axis: a row, an
image or a clip. An estimator that support.py lists is a subject without more ado.
"""

import copy
import math

import numpy as np
import pytest

import elmcore
from elmcore import linear_model, solvers, vision
from support import KERNELS, ROW_MODELS, output, problem, small

# With these given, a fit searches for nothing.
SETTLED = {
    "alpha": 1,
    "input_alpha": 1,
    "gain": 1,
    "gamma": 0.2,
    "activation": "tanh",
    "scaling": "range",
    "encoder_iter": 20,
    "encoder_alpha": 0.1,
    "receptive_field": None,
}


class Estimator:
    takes_rows = takes_targets = True
    sample = (5,)

    def __init__(self, kind):
        self.kind, self.model = kind, small(kind)
        self.takes_targets = self.model.__sklearn_tags__().target_tags.required

    def set(self, **params):
        """Those that it has, at any depth."""
        names = {name: name.rpartition("__")[2] for name in self.model.get_params()}
        self.model.set_params(**{name: params[own] for name, own in names.items() if own in params})
        return self

    def settle(self):
        return self.set(**SETTLED)

    def widen(self, nodes):
        return self.set(
            n_hidden=nodes, layers=(nodes,), n_filters=min(nodes, 2000), n_features=nodes
        )

    def problem(self, rows=120, seed=0, sample=None):
        X, y = problem(getattr(self, "model", elmcore.ELMRegressor()), rows, seed)
        shape = sample or self.sample
        more = np.random.default_rng(seed + 1).integers(0, 100, (rows, math.prod(shape)))
        return np.c_[X, more][:, : math.prod(shape)].reshape(rows, *shape), y

    def fit(self, X, y):
        self.model.fit(X, y)
        return self

    def answer(self, X):
        return output(self.model, X)


class Linear(Estimator):
    def __init__(self, kind, **params):
        self.kind, self.model = kind, kind(**params)

    def set(self, **params):
        """Its alpha and its max_iter are not those of a network."""
        return self


class Recogniser(Estimator):
    takes_rows = False

    def __init__(self, kind, sample, **params):
        self.kind, self.sample = kind, sample
        self.model = kind(small(elmcore.ELMClassifier), size=(6, 6), **params)


class Detector(Estimator):
    takes_rows = takes_targets = False
    kind, sample = vision.Detector, (5, 6)

    def __init__(self):
        head = small(elmcore.ELMClassifier, n_hidden=20, alpha=1, gain=1, activation="tanh")
        self.model = self.kind(head.set_params(scaling="common"), scales=[1], threshold=-9)
        self.model.set_params(mining_rounds=0, random_state=0)

    def fit(self, X, y):
        self.model.fit(X, [np.eye(*self.sample)])
        return self

    def answer(self, X):
        return self.model.detect(np.hstack(X[:9])).scores


class Plain(Estimator):
    """What has no parameters in scikit-learn's way."""

    def __init__(self, kind):
        self.kind = kind

    def set(self, **params):
        return self


class Tracker(Plain):
    takes_rows = takes_targets = False
    sample = (16, 16)

    def fit(self, X, y):
        tracker = self.kind(random_state=0)
        tracker.init(X[0] if len(X) else X, (4, 4, 8, 8))
        self.tracker = tracker
        return self

    def answer(self, X):
        return np.array(copy.deepcopy(self.tracker).update(X[0]))


class Solver(Plain):
    def __init__(self, kind):
        self.kind, self.takes_targets = kind, kind is not solvers.pinv

    def fit(self, X, y):
        match self.kind:
            case solvers.ridge:
                self.x = solvers.ridge(X, y, 0.5)
            case solvers.ridge_path:
                self.x = solvers.ridge_path(X, y, [0.5, 9]).x
            case solvers.pinv:
                self.x = solvers.pinv(X, 0.5)
            case solvers.fista:
                self.x = solvers.fista(X, y, 0.1, l2=0.5).x
            case solvers.fista_path:
                self.x = solvers.fista_path(X, y, [9, 0.1], l2=0.5).x
            case solvers.OnlineRidge:
                self.x = solvers.OnlineRidge(np.shape(X)[1], 1, 0.5).update(X, y).x
        return self

    def answer(self, X):
        return self.x


SOLVERS = [
    solvers.ridge,
    solvers.ridge_path,
    solvers.pinv,
    solvers.fista,
    solvers.fista_path,
    solvers.OnlineRidge,
]

# One for each way into the solvers. tests/solvers has the other classes.
LINEAR = [Linear(linear_model.Ridge), Linear(linear_model.ElasticNetCV, alphas=[0.1], cv=2)]
# Their units count, their size is that of X, and they read contiguous arrays in place.
AS_SOLVERS = [*SOLVERS, *(subject.kind for subject in LINEAR)]

_ALL = [
    *LINEAR,
    *map(Estimator, [*ROW_MODELS, elmcore.OneClassELM, elmcore.RandomConvolutions]),
    *map(Solver, SOLVERS),
    Recogniser(vision.CharacterClassifier, (7, 8), crop=False),
    Recogniser(vision.GestureClassifier, (3, 7, 8), n_frames=3, shifts=1),
    Detector(),
    Tracker(vision.Tracker),
]
SUBJECTS = {subject.kind.__name__: subject for subject in _ALL}


def new(name):
    return copy.deepcopy(SUBJECTS[name])


def names(condition=lambda subject: True):
    return [name for name, subject in SUBJECTS.items() if condition(subject)]


def for_each(condition=lambda subject: True):
    """Parametrises a test's `name` over the subjects, or those that meet a condition."""
    return pytest.mark.parametrize("name", names(condition))


def takes_rows(subject):
    return subject.takes_rows


def is_estimator(subject):
    return hasattr(subject, "model")


def streams_its_rows(subject):
    return subject.takes_rows and subject.kind not in KERNELS
