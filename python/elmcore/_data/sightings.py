"""Gives codes to the texts of a stream. A model learns of one only when it has occurred twice."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .cells import distinct
from .frames import Column
from .schema import MOST_CATEGORIES

# A column's texts that have yet to recur, each with the code that its row got, or −1.
Singletons: TypeAlias = dict[str, int]


def admit(
    column: Column,
    cells: NDArray[np.float64],
    categories: tuple[str, ...],
    singletons: Singletons,
    first_rows: int,
) -> tuple[tuple[str, ...], Singletons]:
    """Writes codes over the unknown ``cells``. Later rows of a text never change earlier ones.

    The ``first_rows`` choose the features, so there a text has a nameless place from the start.
    """
    texts, places = distinct(column, "X")
    known, once, codes = [*categories], dict(singletons), dict[str, int]()
    rows = np.flatnonzero(cells < 0)
    for row, place in zip(rows.tolist(), places[rows].tolist(), strict=True):
        text = str(texts[place])
        if text not in codes and len(known) < MOST_CATEGORIES:
            early, recurs, code = row < first_rows, text in once, once.pop(text, -1)
            if (code < 0) if early else recurs:
                code = len(known)
                known.append("")
            if recurs:
                known[code], codes[text] = text, code
            else:
                once[text] = code
            if len(once) > MOST_CATEGORIES:
                del once[next(iter(once))]
        cells[row] = codes.get(text, once.get(text, -1) if row < first_rows else -1)
    return tuple(known), once
