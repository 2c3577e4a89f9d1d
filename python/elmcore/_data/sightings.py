"""Gives codes to the texts of a stream. A model learns of one only when it has occurred twice."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .cells import distinct
from .frames import Column
from .letters import key_of
from .schema import refuse_too_many

# A column's texts that have yet to recur, each with the code that its row got, or −1.
Singletons: TypeAlias = dict[str, int]
_MOST_SINGLETONS = 2**16  # beyond which the older half is forgotten


def admit(
    column: Column,
    cells: NDArray[np.float64],
    categories: tuple[str, ...],
    singletons: Singletons,
    first_rows: int,
) -> tuple[tuple[str, ...], Singletons]:
    """Replaces the unknown ``cells`` by codes. A later row never changes an earlier row's code.

    The ``first_rows`` are those of the warm-up. There, a text gets a code at once, and its name is
    stored when it occurs again. Each spelling is also a category of its own there, as in a fit.
    """
    texts, places = distinct(column, "X")
    known, once = [*categories], dict(singletons)
    codes = {text: code for code, text in enumerate(known)} if first_rows else {}
    alike = {key_of(text): codes[text] for text in reversed(codes)}
    rows = np.flatnonzero(cells < 0) if not first_rows else np.flatnonzero(~np.isnan(cells))
    for row, place in zip(rows.tolist(), places[rows].tolist(), strict=True):
        text, early = str(texts[place]), row < first_rows
        code = codes.get(text, -1)
        if code < 0 and (early or (code := alike.get(key_of(text), -1)) < 0):
            recurs, code = text in once, once.pop(text, -1)
            if (code < 0) if early else recurs:
                code = len(known)
                known.append("")
            if recurs:
                known[code], codes[text], key = text, code, key_of(text)
                alike[key] = min(code, alike.get(key, code))
            else:
                once[text] = code
            if len(once) > _MOST_SINGLETONS and not early:
                once = dict([*once.items()][len(once) // 2 :])
        cells[row] = code
    refuse_too_many(column.name, len(known))
    return tuple(known), once
