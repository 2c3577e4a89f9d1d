# Every build of the core has this interface.

from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Weights: TypeAlias = NDArray[np.float64] | None
_Progress: TypeAlias = Callable[[str, float], None] | None

ACTIVATIONS: tuple[str, ...]
INVERTIBLE_ACTIVATIONS: tuple[str, ...]
SCALINGS: tuple[str, ...]
VERSION: str
COMPILER: str
EIGEN: str
SIMD: str

def thread_count() -> int: ...
def ridge(
    a: _Array, b: _Array, alpha: float, weights: _Weights, dtype: np.dtype[Any]
) -> _Array: ...
def pinv(a: _Array, alpha: float, dtype: np.dtype[Any]) -> _Array: ...
def fista(
    a: _Array,
    b: _Array,
    l1: float,
    l2: float,
    max_iter: int,
    tol: float,
    x0: _Array | None,
    dtype: np.dtype[Any],
) -> tuple[_Array, int, bool, float, float]: ...

class Chain:
    def __init__(self, stages: dict[str, Any]) -> None: ...
    def stages(self) -> dict[str, Any]: ...
    def forward(self, x: _Array) -> _Array: ...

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
    ) -> None: ...

@type_check_only
class Network(TypedDict):
    chain: Chain
    nodes: int
    scaling: str
    activation: str
    gain: float
    alpha: float
    sharpness: float
    encoder_iterations: int
    receptive_field: int
    encoder_betas: list[_Array]

def train_network(
    x: _Array,
    y: _Array,
    classes: int,
    weights: _Weights,
    options: NetworkOptions,
    dtype: np.dtype[Any],
    progress: _Progress,
) -> Network: ...
def train_random_features(
    x: _Array,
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
    x: _Array,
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
    x: _Array,
    weights: _Weights,
    options: SdaeOptions,
    state: dict[str, Any] | None,
    dtype: np.dtype[Any],
    progress: _Progress,
) -> Sdae: ...

@type_check_only
class Dpelm(TypedDict):
    chain: Chain
    drawn: NDArray[np.float64]
    scaling: str
    input_alpha: float
    alpha: float
    sharpness: float

def train_dpelm(
    x: _Array,
    y: _Array,
    classes: int,
    weights: _Weights,
    *,
    encoder: Chain | None,
    nodes: int,
    activation: str,
    scaling: str | None,
    input_alpha: float | None,
    alpha: float | None,
    seed: int,
    dtype: np.dtype[Any],
    progress: _Progress,
) -> Dpelm: ...
def check_finite(x: _Array, name: str) -> None: ...
def check_readout(rows: int, nodes: int, dtype: np.dtype[Any]) -> None: ...
