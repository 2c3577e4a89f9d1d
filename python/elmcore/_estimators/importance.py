"""How much each column matters to a model: its total effect, in the sense of Sobol.

That is the mean squared change of the scores when the column alone is drawn anew. A model keeps no
training rows, so each column is drawn apart from the others, from what is known of its spread.
"""

import numpy as np
from numpy.typing import NDArray

from .._data.columns import Columns
from .._model.chain import Chain

_Array = NDArray[np.float64]

_WORK = 2e11  # multiply-adds in all, which sets the rows for a wide model
_FEWEST_ROWS, _MOST_ROWS = 4, 1024
_BLOCK_NUMBERS = 2**22


def _draws(profile: _Array, rows: int, random: np.random.Generator) -> _Array:
    """From the beta distribution that has each column's least, range, mean and deviation."""
    low, span, mean, deviation = profile
    unit = np.where(span > 0, span, 1)
    centre = ((mean - low) / unit).clip(1e-9, 1 - 1e-9)
    weight = (centre * (1 - centre) / (deviation / unit).clip(1e-9) ** 2 - 1).clip(1e-3)
    draws: _Array = low + span * random.beta(
        weight * centre, weight * (1 - centre), (rows, len(low))
    )
    return draws


def importances(chain: Chain, profile: _Array, columns: Columns | None) -> _Array:
    """They add up to 1, unless the scores are constant."""
    random = np.random.default_rng(0)
    examples = None if columns is None else columns.examples
    width = profile.shape[1] if columns is None else len(columns.schema.types)
    work = sum(weights.size for weights in chain.weights())
    rows = int(np.clip(_WORK / (work * width), _FEWEST_ROWS, _MOST_ROWS))
    if examples is None:
        cells = _draws(profile[:, :width], 2 * rows, random)
    else:
        cells = random.permuted(examples[np.arange(2 * rows) * len(examples) // (2 * rows)], axis=0)
    base, other = cells[:rows], cells[rows:]

    def scores(x: _Array) -> _Array:
        return chain.forward(x if columns is None else columns.encode(x)).astype(np.float64)

    before, effects = scores(base), np.zeros(width)
    unit = np.abs(before).max().clip(1e-300)
    varying = np.flatnonzero((base != other).any(axis=0))
    for some in np.array_split(varying, len(varying) * base.size // _BLOCK_NUMBERS + 1):
        if len(some) == 0:
            continue
        changed = np.repeat(base[None], len(some), axis=0)
        changed[np.arange(len(some)), :, some] = other[:, some].T
        after = scores(changed.reshape(-1, width)).reshape(len(some), *before.shape)
        effects[some] = (((after - before) / unit) ** 2).sum(axis=(1, 2))
    return effects / (effects.sum() or 1)
