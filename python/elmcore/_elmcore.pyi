# Every build of the core has this interface.

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

from ._data.blocks import Matrix

_Array: TypeAlias = NDArray[Any]
_Weights: TypeAlias = NDArray[np.float64] | None
_Answer: TypeAlias = Callable[[object, _Array | None], Any]  # of x and out
_Progress: TypeAlias = Callable[[str, float], None] | None
_Kernel: TypeAlias = tuple[str, float, float]  # its shape, gamma and constant

ACTIVATIONS: tuple[str, ...]
ALL_ACTIVATIONS: tuple[str, ...]
FORMAT_VERSION: int
GAPS: tuple[str, ...]
INVERTIBLE_ACTIVATIONS: tuple[str, ...]
LEAST_NORMS: tuple[float, float]  # of float32 and float64
MOST_IMAGE_NUMBERS: int
MOST_STEPS: int
SCALINGS: tuple[str, ...]
SIGNS: int
COVERAGES: tuple[float, ...]
VARIANCE_FLOOR: float
VERSION: str
COMPILER: str
EIGEN: str
INSTRUCTION_SET: str
ADAM_DECAYS: tuple[float, float]
SIMD: str
USABLE_SETS: tuple[str, ...]

def thread_count() -> int: ...
def ridge(
    a: _Array, b: _Array, alpha: float, weights: _Weights, intercept: bool, dtype: np.dtype[Any]
) -> tuple[_Array, _Array]: ...
def ridge_path(
    a: Any,
    b: _Array,
    alphas: list[float],
    weights: _Weights,
    intercept: bool,
    dtype: np.dtype[Any],
    keep: str,
    residuals: bool,
) -> tuple[_Array, _Array, _Array, _Array]: ...
def pinv(a: _Array, alpha: float, dtype: np.dtype[Any]) -> _Array: ...
def sparse_ridge(
    a: Any, b: _Array, alpha: float, weights: _Weights, intercept: bool, tol: float, max_iter: int
) -> tuple[_Array, _Array, bool, int]: ...
def lasso_path(
    a: Any,
    b: _Array,
    l1s: list[float],
    relative: bool,
    l2: float,
    max_iter: int,
    tol: float | None,
    factors: _Weights,
    groups: NDArray[np.int64] | None,
    positive: bool,
    intercept: bool,
    weights: _Weights,
    x0: _Array | None,
    l2s: Sequence[float],
    tied: int,
    quickest: bool,
    folds: Sequence[tuple[_Array, _Array]],
) -> tuple[_Array, _Array, _Array, _Array, _Array, list[tuple[_Array, float, _Array]]]: ...

_Step: TypeAlias = tuple[str, dict[str, _Array]]

def encode_columns(step: _Step, cells: _Array) -> NDArray[np.float64]: ...
def number_parts(text: str) -> tuple[str, str, str, bool, bool] | None: ...

class CellReader:
    def __init__(
        self,
        types: Sequence[str],
        formats: Sequence[Sequence[str]],
        categories: Sequence[Sequence[str]],
        folds: dict[str, str],
        text_of: Callable[[Any], str],
    ) -> None: ...
    def read_column(self, column: int, values: list[Any]) -> tuple[_Array, int]: ...
    def read_each(self, column: int, texts: Sequence[str]) -> list[float | None]: ...
    def keys(self, column: int) -> list[tuple[int, float]]: ...
    def row_reader(
        self, names: list[Any], steps: Iterable[_Step], openness: list[int]
    ) -> RowReader: ...

class RowReader:
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...  # only a CellReader makes one
    def encode(self, row: object, takes_gaps: bool) -> NDArray[np.float64] | None: ...
    def read(self, row: object) -> NDArray[np.float64] | None: ...

class Chain:
    def __init__(self, steps: Iterable[_Step], dtype: np.dtype[Any]) -> None: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def outputs(self) -> int: ...
    def steps(self) -> list[_Step]: ...
    def scaling(self) -> tuple[_Array, _Array]: ...
    def without_last_layer(self) -> Chain: ...
    def forward(self, x: Matrix) -> _Array: ...
    def leverages(self, spread: dict[str, Any], x: Matrix) -> _Array: ...
    def half_widths(self, intervals: dict[str, _Array], x: Matrix, coverage: float) -> _Array: ...
    def limits(self) -> _Array: ...
    def column_effects(
        self, base: _Array, other: _Array, groups: Sequence[int], count: int
    ) -> NDArray[np.float64]: ...
    def best_classes(self, x: Matrix, classes: int) -> NDArray[np.intp]: ...
    def probabilities(self, x: Matrix, classes: int, sharpness: float) -> NDArray[np.float64]: ...

class FrozenModel:
    def __init__(
        self, steps: Iterable[_Step], dtype: np.dtype[Any], classes: int = 0, sharpness: float = 0.0
    ) -> None: ...
    def intervals(self, x: _Array, coverage: float) -> _Array: ...
    @property
    def inputs(self) -> int: ...
    @property
    def outputs(self) -> int: ...
    @property
    def classes(self) -> int: ...
    @property
    def sharpness(self) -> float: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def steps(self) -> list[_Step]: ...
    def scorer(self, dtype: np.dtype[Any], flat: bool) -> _Answer: ...
    def classifier(self, probabilities: bool) -> _Answer: ...

class ModelFile:
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...
    @staticmethod
    def open(path: str | bytes) -> ModelFile: ...
    @staticmethod
    def of_bytes(file: bytes) -> ModelFile: ...
    def has(self, name: str) -> bool: ...
    def read(self, name: str) -> NDArray[np.uint8]: ...
    def count_steps(self) -> int: ...
    def freeze(self) -> FrozenModel: ...

class ModelWriter:
    def __init__(
        self, steps: Iterable[_Step], dtype: np.dtype[Any], classes: int, sharpness: float
    ) -> None: ...
    def add_bytes(self, name: str, data: NDArray[np.uint8]) -> None: ...
    def add_strings(self, name: str, strings: list[bytes]) -> None: ...
    def save(self, path: str | os.PathLike[str]) -> None: ...
    def as_bytes(self) -> bytes: ...

class OnlineRidge:
    def __init__(self, features: int, targets: int, alpha: float, forgetting: float) -> None: ...
    @staticmethod
    def of_state(state: dict[str, Any]) -> OnlineRidge: ...
    def state(self) -> dict[str, Any]: ...
    def update(self, a: Matrix, b: Matrix, weights: _Weights) -> bool: ...
    def remove(self, a: Matrix, b: Matrix, weights: _Weights) -> bool: ...
    def merge(self, other: OnlineRidge) -> None: ...
    def solution(self) -> NDArray[np.float64]: ...

def summed(model: Chain, start: dict[str, Any]) -> dict[str, Any] | None: ...

class Stream:
    def __init__(
        self,
        inputs: int,
        columns: int,
        classes: int,
        forgetting: float,
        options: NetworkOptions,
        dtype: np.dtype[Any],
        types: list[str],
        takes_gaps: bool,
        warm_up: int,
    ) -> None: ...
    @staticmethod
    def after_fit(
        model: Chain,
        start: dict[str, Any],
        columns: int,
        classes: int,
        sharpness: float,
        noise: _Array | None,
        intervals: dict[str, _Array] | None,
        exact: bool,
    ) -> Stream: ...
    @staticmethod
    def restored(
        steps: list[_Step],
        dtype: np.dtype[Any],
        classes: int,
        sharpness: float,
        arrays: dict[str, _Array],
    ) -> Stream: ...
    @staticmethod
    def state_in(file: ModelFile) -> dict[str, Any]: ...
    def state(self, keep_rows: bool) -> dict[str, Any]: ...
    def write(self, file: ModelWriter, steps: int, keep_rows: bool) -> None: ...
    def copy(self) -> Stream: ...
    def set_threshold(self, leverage: float) -> None: ...
    def answering_steps(self) -> list[tuple[str, dict[str, _Array]]]: ...
    def learn(
        self,
        x: Matrix,
        y: Matrix | None,
        weights: _Weights,
        groups: NDArray[np.int64] | None,
        progress: _Progress,
    ) -> Stream | None: ...
    def learn_on_copy(
        self, x: Matrix, y: Matrix | None, weights: _Weights, progress: _Progress
    ) -> None: ...
    def learn_in_place(self, x: _Array, y: _Array) -> bool: ...
    def empty_copy(self) -> Stream: ...
    def merged(self, later: Stream) -> Stream: ...
    def without(self, x: Matrix, y: Matrix | None, weights: _Weights) -> Stream: ...
    def alpha(self) -> float: ...
    def is_empty(self) -> bool: ...
    def chooses_features(self) -> bool: ...
    def class_shares(self) -> list[float]: ...
    def renumber_classes(self, places: list[int], classes: int) -> None: ...
    def set_types(self, types: list[str]) -> None: ...
    def set_contamination(self, share: float, novelty: bool) -> None: ...
    def solved(self) -> tuple[Chain, float]: ...
    def columns(self) -> dict[str, _Array]: ...
    def encode(self, cells: _Array) -> _Array: ...
    def chosen(self) -> dict[str, Any] | None: ...
    def noise(self) -> _Array: ...
    def intervals(self) -> dict[str, _Array] | None: ...
    def leverages(self, x: Matrix) -> _Array: ...
    def sampled_cells(self) -> _Array: ...
    def threshold(self) -> float: ...
    def warm_up_left(self) -> int: ...
    def reads_cells(self) -> bool: ...
    @property
    def changes(self) -> int: ...

def plan_numbers(types: list[str], cells: _Array) -> _Array: ...
def pick_rows(x: Matrix, rows: list[int] | None, dtype: np.dtype[Any]) -> _Array: ...
def column_extent(x: _Array, weights: _Weights, name: str) -> tuple[_Array, _Array]: ...
def output_moments(chain: Chain, x: _Array, weights: _Weights) -> tuple[_Array, _Array]: ...
def centred_equations(
    chain: Chain, request: dict[str, Any], x: _Array, y: _Array | None, weights: _Weights
) -> tuple[_Array, _Array]: ...

class NetworkOptions:
    def __init__(
        self,
        *,
        encoder_widths: list[int] | None,
        nodes: int | None,
        activation: str | None,
        scaling: str | None,
        gain: float | None,
        alpha: float | None,
        seed: int,
        l1: float = 0.0,
        encoder_iterations: int | None = None,
        receptive_field: int | None = None,
        resumable: bool = False,
        most_nodes: int | None = None,
        pruned_nodes: int | None = None,
        kinds: list[str | None] | None = None,
        ridge_encoders: str | None = None,
        encoder_alphas: list[float] | None = None,
        kernel: _Kernel | None = None,
        solver: str = "auto",
        rules: bool = False,
        linear: bool = False,
        sentinels: bool = False,
        huber: bool = False,
        most_bytes: int | None = None,
        least_alpha: float = 0.0,
    ) -> None: ...

class KernelPosterior:
    def __init__(self, model: Chain, kernel: _Kernel, weights: _Array, alpha: float) -> None: ...
    def leverages(self, x: Matrix) -> _Array: ...

@type_check_only
class Trained(TypedDict):
    chain: Chain
    linear_nodes: int
    sharpness: float
    profile: _Array
    noise: _Array
    spread: dict[str, Any] | None
    intervals: dict[str, _Array] | None
    warm_start: dict[str, Any] | None

@type_check_only
class Network(Trained):
    nodes: int
    scaling: str
    activation: str
    gain: float
    alpha: float
    growth: list[tuple[int, float]]
    encoder_iterations: int
    receptive_field: int
    encoder_betas: list[_Array]
    encoder_alphas: list[float]
    gamma: float
    solver: str
    hinge: bool
    rules: int
    node_bytes: int
    row_weights: _Array
    weight_divisor: float

def train_network(
    x: Matrix,
    y: Matrix,
    classes: int,
    weights: _Weights,
    groups: NDArray[np.int64] | None,
    options: NetworkOptions,
    dtype: np.dtype[Any],
    progress: _Progress,
) -> Network: ...
def train_random_features(
    x: Matrix,
    weights: _Weights,
    *,
    nodes: int,
    activation: str,
    gain: float,
    scaling: str,
    seed: int,
    dtype: np.dtype[Any],
    progress: _Progress,
) -> Chain: ...
def train_autoencoder(
    x: Matrix,
    weights: _Weights,
    *,
    nodes: int,
    activation: str,
    output_activation: str,
    scaling: str,
    l1: float,
    max_iter: int,
    tol: float,
    seed: int,
    dtype: np.dtype[Any],
    progress: _Progress,
) -> tuple[Chain, int]: ...

class SdaeOptions:
    def __init__(
        self,
        *,
        widths: list[int] | None,
        common_range: bool | None,
        gaussian: float,
        masking: float,
        salt_and_pepper: float,
        sparsity: float,
        sparsity_weight: float,
        adam: bool,
        learning_rate: float | None,
        batch_size: int,
        epochs: int | None,
        loss_threshold: float,
        stopping: tuple[float, int, float] | None,
        seed: int,
    ) -> None: ...

@type_check_only
class Sdae(TypedDict):
    encoder: Chain
    decoder: Chain
    state: dict[str, Any]
    common_range: bool
    training: list[list[float]]
    held_out: list[list[float]]

def train_sdae(
    x: Matrix,
    weights: _Weights,
    options: SdaeOptions,
    state: dict[str, Any] | None,
    dtype: np.dtype[Any],
    progress: _Progress,
) -> Sdae: ...

@type_check_only
class Dpelm(Trained):
    drawn: NDArray[np.float64]
    scaling: str
    input_alpha: float
    alpha: float

def train_dpelm(
    x: Matrix,
    y: Matrix,
    classes: int,
    weights: _Weights,
    groups: NDArray[np.int64] | None,
    *,
    encoder: Chain | None,
    nodes: int,
    activation: str,
    scaling: str | None,
    input_alpha: float | None,
    alpha: float | None,
    seed: int,
    resumable: bool,
    linear: bool,
    dtype: np.dtype[Any],
    progress: _Progress,
) -> Dpelm: ...
def fista_elsewhere(
    backend: object,
    gram: _Array,
    cross: _Array,
    rows: int,
    sample: _Array,
    x0: _Array | None,
    l1: float,
    l2: float,
    max_iter: int,
    tol: float | None,
) -> tuple[_Array, int, bool, float, float]: ...
def rank_cutoff(rows: int, cols: int, precision: float) -> float: ...
def require_memory(size: float, what: str) -> None: ...
def in_stage(name: str, count: int, step: Callable[[int], None]) -> None: ...
def check_finite(x: Matrix, name: str) -> None: ...
def check_readout(rows: int, nodes: int, dtype: np.dtype[Any]) -> None: ...
def draw_rows(x: Matrix, weights: _Array | None, count: int) -> tuple[list[int], int]: ...
def patch_filters(
    patches: Matrix, count: int, damping: float, both_signs: bool, levels: bool, seed: int
) -> tuple[_Array, _Array]: ...
def principal_layer(sample: Matrix, count: int, seed: int) -> tuple[_Array, _Array]: ...
def image_codes(chain: Chain, x: Matrix, copies: int, progress: _Progress) -> _Array: ...
