"""Prediction in microseconds."""

from __future__ import annotations

import copy
import os
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _elmcore as core
from .._data import checks, frames
from .._data.schema import Schema
from .._data.series import flattened
from .program import Interface, Program

Location: TypeAlias = str | os.PathLike[str] | IO[bytes]


class Predictor:
    """A fitted model that can only predict, with very little overhead for each call.

    Get one from :func:`freeze` or :meth:`load`. It needs NumPy but not scikit-learn. It never
    changes, so threads may share it.

    Each method takes one row or a batch of rows. For one row, the result has no row axis. A row
    with text or dates is a list or a dict, and a dict is the faster. A time series may keep its
    axis of channels.

    A ``ValueError`` is raised for infinity, for the wrong number or order of columns, and for NaN
    unless the model imputes missing values.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import elmcore
    >>> X, y = load_iris(return_X_y=True)
    >>> predictor = elmcore.freeze(elmcore.ELMClassifier(20, random_state=0).fit(X, y))
    >>> print(predictor.predict(X[60]))
    1
    >>> predictor.predict(X[[0, 120]])
    array([0, 2])
    """

    __module__ = "elmcore"

    def __init__(self) -> None:
        raise TypeError("get a Predictor from elmcore.freeze(model) or Predictor.load(path)")

    @classmethod
    def load(cls, path: Location) -> Predictor:
        """Open a file that :func:`save` wrote, for prediction only.

        This neither imports scikit-learn nor restores the state that training needs.

        Parameters
        ----------
        path : str, path-like or file object
            The file to read. A file object must be in binary mode. It is read to its end and left
            open.

        Returns
        -------
        predictor : Predictor
            The model in the file.

        Raises
        ------
        ValueError
            If the file is damaged, comes from a newer release, or is not a model file.
        """
        return cls.__new__(cls)._open(open_file(path)[0])

    def _open(self, file: core.ModelFile) -> Predictor:
        model = file.freeze()
        return self._take(model, Interface.read(file, model))

    def _take(self, model: core.FrozenModel, interface: Interface) -> Predictor:
        self._model, self._interface = model, interface
        dtype = (
            np.dtype(np.float64)
            if interface.task in ("regress", "label", "detect")
            else model.dtype
        )
        self._score = model.scorer(dtype, interface.flat)
        self._classes, self._names = interface.classes, self.feature_names or ()
        given = interface.schema
        self._schema = Schema(**given) if given else Schema.of_numbers(model.inputs)
        self._numeric, self._read_row = (
            self._schema.numeric and (interface.series is None),
            self._schema.row_reader(self._names).read,
        )
        if interface.classes is not None:
            self._labels = list(interface.classes)
            self._classify = model.classifier(probabilities=False)
        self._weigh = model.classifier(probabilities=True)
        return self

    @property
    def n_features(self) -> int:
        """The number of input columns."""
        return self._model.inputs

    @property
    def n_outputs(self) -> int:
        """The number of values that :meth:`scores` gives for one row."""
        return self._model.outputs

    @property
    def classes(self) -> NDArray[Any] | None:
        """The class labels, or None unless the model picks one label for each row."""
        return None if self._classes is None else self._classes.copy()

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The names of the input columns, or None if the training data had none."""
        names = self._interface.feature_names
        return None if names is None else tuple(names)

    def scores(self, x: ArrayLike, out: NDArray[Any] | None = None) -> Any:
        """Compute the raw output of the model.

        Parameters
        ----------
        x : array-like of shape (n_features,) or (n_samples, n_features)
            One row, or a batch of rows.
        out : ndarray of shape (n_outputs,) or (n_samples, n_outputs), default=None
            A contiguous float32 or float64 array to fill and return. If it is given and ``x`` is an
            array, the call allocates no memory. After an error its contents are unspecified.

        Returns
        -------
        scores : ndarray or float
            The result of ``decision_function`` for a classifier or an outlier detector, of
            ``predict`` for a regressor, and of ``transform`` for a transformer.
        """
        # The core answers None for anything but an array that it can read in place.
        found = self._score(x, out) if self._numeric else None
        return self._score(self._array(x), out) if found is None else found

    def predict(self, x: ArrayLike) -> Any:
        """Predict as the estimator's ``predict`` does.

        Parameters
        ----------
        x : array-like of shape (n_features,) or (n_samples, n_features)
            One row, or a batch of rows.

        Returns
        -------
        y : ndarray or scalar
            Class labels, 0 or 1 for each label of multilabel data, or a regressor's targets.
        """
        if self._classes is None:
            if self._interface.task == "transform":
                raise TypeError("this model is a transformer; call scores for its features")
            flags = self._interface.flags
            return self.scores(x) if flags is None else np.take(flags, self.scores(x) > 0)
        best = self._classify(x, None) if self._numeric else None
        if best is None:
            best = self._classify(self._array(x), None)
        return self._labels[best] if type(best) is int else self._classes[best]

    def predict_proba(self, x: ArrayLike) -> NDArray[np.float64]:
        """Estimate a classifier's probabilities.

        Parameters
        ----------
        x : array-like of shape (n_features,) or (n_samples, n_features)
            One row, or a batch of rows.

        Returns
        -------
        probabilities : ndarray of shape (n_classes,) or (n_samples, n_classes)
            In the order of ``classes`` or, for multilabel data, of the label columns.
        """
        if self._interface.task not in ("classify", "label"):
            raise TypeError("this model is not a classifier, so it has no probabilities")
        found = self._weigh(x, None) if self._numeric else None
        odds: NDArray[np.float64] = self._weigh(self._array(x), None) if found is None else found
        return odds

    def predict_interval(self, x: ArrayLike, coverage: float = 0.9) -> tuple[Any, Any]:
        """Compute a regressor's prediction intervals, as the estimator does.

        Parameters
        ----------
        x : array-like of shape (n_features,) or (n_samples, n_features)
            One row, or a batch of rows.
        coverage : float, default=0.9
            The fraction of new rows whose target should fall inside its interval, strictly between
            0 and 1.

        Returns
        -------
        lower : ndarray or float
            The lower end of each interval.
        upper : ndarray or float
            The upper end of each interval.
        """
        if self._interface.task != "regress":
            raise TypeError("this model is not a regressor, so it has no intervals")
        rows, coverage = self._array(x), checks.positive("coverage", coverage, below=1)
        if rows.ndim > 2 or rows.shape[-1:] != (self.n_features,) or rows.size == 0:
            empty = self.scores(rows)  # which raises, unless there are no rows
            return empty, empty.copy()
        shape = rows.shape[:-1] + (() if self._interface.flat else (-1,))
        ends = self._model.intervals(np.atleast_2d(rows), coverage)
        return ends[:, ::2].reshape(shape)[()], ends[:, 1::2].reshape(shape)[()]

    def _array(self, x: Any) -> NDArray[Any]:
        if (
            (series := self._interface.series) is not None
            and not frames.is_frame(x)
            and not frames.is_record(x)
        ):
            rows = checks.numeric("x", flattened("x", x, series)[0])
            return rows.reshape(-1) if rows.shape == series and series[0] > 1 else rows
        if (row := self._read_row(x)) is not None:
            return row
        if frames.is_record(x):
            if not self._names:
                raise ValueError("x is a dict, which needs a model whose columns have names")
            return self._schema.read(x, self._names, "x")[0, :]
        if self._names:
            checks.column_names("x", checks.columns_of(x), self._names)
        checks.refuse_masked("x", x)
        frames.check_labels("x", x, self._interface.labels)
        if frames.is_row(x) and (not self._numeric or frames.is_raw([x])):
            return self._schema.read([list(x)], self._names, "x")[0, :]
        if self._numeric and not frames.is_raw(x):
            rows = np.asarray(x) if frames.is_frame(x) else x
            if not (frames.is_frame(x) and rows.dtype == object):  # as beside pandas' NA
                return checks.numeric("x", rows)
        return self._schema.read(x, self._names, "x")

    def _program(self) -> Program:
        model = self._model
        return Program(model.steps(), model.dtype, model.sharpness, self._interface)

    def __getstate__(self) -> bytes:
        return self._program().writer().as_bytes()

    def __setstate__(self, file: bytes) -> None:
        self._open(core.ModelFile.of_bytes(file))

    def __repr__(self) -> str:
        return f"<Predictor: {self._interface.task}, {self.n_features} -> {self.n_outputs}>"


def open_file(path: Location) -> tuple[core.ModelFile, int]:
    """The file, and its length."""
    if isinstance(path, str | bytes | os.PathLike):
        checks.path(path)
        return core.ModelFile.open(os.fspath(path)), os.path.getsize(path)
    data = checks.binary_file(path, "read").read()
    return core.ModelFile.of_bytes(data), len(data)


def write_file(file: core.ModelWriter, path: Location) -> None:
    if isinstance(path, str | bytes | os.PathLike):
        checks.path(path)
        return file.save(path)
    target, left = checks.binary_file(path, "write"), memoryview(file.as_bytes())
    while left:  # a raw file may take only a part
        taken = target.write(left)
        left = left[len(left) if taken is None else taken :]
    return None


def freeze(model: Any) -> Predictor:
    """Turn a fitted model into a :class:`Predictor`, for fast prediction.

    Scalers and adjacent linear layers are merged. Later training of the model does not change the
    result.

    Parameters
    ----------
    model : estimator, Pipeline or Predictor
        A fitted model of any kind that :func:`save` takes.

    Returns
    -------
    predictor : Predictor
        The frozen model.
    """
    if isinstance(model, Predictor):
        return model
    from .._saving.lowering import program_of

    program = program_of(model)
    return Predictor.__new__(Predictor)._take(program.frozen(), copy.deepcopy(program.interface))
