"""How much each column matters to a model: its total effect, in the sense of Sobol.

That is the mean squared change of the scores when the column alone is drawn anew. A model keeps no
training rows, so each column is drawn apart from the others, from what is known of its spread.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .._data.columns import Columns
from .._model.chain import Chain

_Array = NDArray[np.float64]

_WORK = 1e11  # multiply-adds in all, which sets the rows for a wide model
_FEWEST_ROWS, _MOST_ROWS = 4, 1024
_LEADERS, _ROWS_OF_LEADERS = 16, 256  # the columns that matter most are then measured again
_WORK_OF_NODE = 200  # what a node or a rule of the first layer takes, in multiply-adds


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


def _effects(
    chain: Chain, profile: _Array, columns: Columns | None, rows: int, wanted: NDArray[np.bool_]
) -> _Array:
    """The root of the mean squared change of the scores, for each wanted column."""
    random, width = np.random.default_rng(0), len(wanted)
    examples = None if columns is None else columns.examples
    if examples is None:
        cells = _draws(profile[:, :width], 2 * rows, random)
    else:
        cells = random.permuted(examples[np.arange(2 * rows) * len(examples) // (2 * rows)], axis=0)
    cells[rows:, ~wanted] = cells[:rows, ~wanted]
    groups = np.arange(width)
    if columns is not None:
        cells, groups = np.asarray(columns.encode(cells)), columns.step["plan"][:, 0].astype(int)
    lengths = chain.native.column_effects(cells[:rows], cells[rows:], groups.tolist(), width)
    return lengths / math.sqrt(rows)


def importances(chain: Chain, profile: _Array, columns: Columns | None) -> _Array:
    """They add up to 1, unless the scores are constant."""
    width = profile.shape[1] if columns is None else len(columns.schema.types)
    _, *later = chain.weights()
    work = _WORK_OF_NODE * len(later[0]) + sum(weights.size for weights in later)
    rows = int(np.clip(_WORK / (work * width), _FEWEST_ROWS, _MOST_ROWS))
    effects = _effects(chain, profile, columns, rows, np.ones(width, bool))
    if rows < _ROWS_OF_LEADERS:
        leaders = np.isin(np.arange(width), np.argsort(-effects)[:_LEADERS])
        effects[leaders] = _effects(chain, profile, columns, _ROWS_OF_LEADERS, leaders)[leaders]
    squares = (effects / (effects.max() or 1)) ** 2
    shares: _Array = squares / (squares.sum() or 1)
    return shares
