"""The texts that a stream has seen. Its model learns of one only when that has occurred twice."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .blocks import Matrix
from .cells import Survey
from .columns import encoded
from .schema import Schema


def _looked_up(tables: dict[int, NDArray[np.float64]], page: NDArray[Any]) -> NDArray[Any]:
    cells = page.copy()
    for j, table in tables.items():
        present = ~np.isnan(cells[:, j])
        cells[present, j] = table[cells[present, j].astype(np.intp)]
    return cells


@dataclass(frozen=True)
class Sightings:
    """A chunk is read under this ``schema``, and then recoded for that of the model."""

    __module__, __qualname__ = "elmcore", "_Sightings"

    schema: Schema  # whose texts keep their codes
    once: tuple[tuple[str, ...], ...]  # of each column, those that have yet to recur

    @staticmethod
    def of(schema: Schema) -> Sightings:
        return Sightings(schema, ((),) * len(schema.types))

    def extended(self, columns: list[Survey], known: Schema | None) -> Sightings:
        """With the new texts of every column, or of those that have a vacancy in ``known``."""
        wanted = [True] * len(columns) if known is None else ["" in x for x in known.categories]
        return Sightings(self.schema.extended(columns, wanted), self.once)

    def recoded(self, cells: Matrix, known: Schema) -> Matrix:
        tables = {
            j: np.array([*(known.codes[j].get(text, -1.0) for text in texts), -1.0])
            for j, texts in enumerate(self.schema.categories)
            if texts and texts != known.categories[j]
        }
        return encoded(cells, partial(_looked_up, tables), cells.shape[1]) if tables else cells

    def after(self, cells: NDArray[Any], known: Schema) -> Sightings:
        """With what these first rows have, and ``known`` lacks, as seen once."""
        once = []
        for j, texts in enumerate(self.schema.categories):
            codes = np.unique(cells[cells[:, j] >= 0, j]).astype(int) if texts else ()
            once.append(tuple(texts[code] for code in codes if texts[code] not in known.codes[j]))
        return Sightings(self.schema, tuple(once))

    def admitted(
        self, cells: Matrix, known: Schema, first: int
    ) -> tuple[Sightings, Schema, Matrix]:
        """From row ``first`` on, a text takes a vacant place at its second row.

        The cells come back recoded, with such a text unknown before that row.
        """
        categories, once = list(known.categories), list(self.once)
        for j, texts in enumerate(self.schema.categories):
            places = list(categories[j])
            strangers = [
                code for code, text in enumerate(texts) if text not in places and "" in places
            ]
            if not strangers or first == len(cells):
                continue
            cells, seen = np.array(cells, np.float64), dict.fromkeys(once[j])
            rows = np.flatnonzero(np.isin(cells[:, j], strangers))
            for row in rows.tolist():
                text = texts[int(cells[row, j])]
                if row >= first and text in seen and "" in places:
                    places[places.index("")] = text
                    del seen[text]
                if text not in places:
                    cells[row, j], seen[text] = -1, None
            categories[j], once[j] = tuple(places), tuple(seen)
        if tuple(categories) != known.categories:
            known = Schema(known.types, tuple(categories))
        return Sightings(self.schema, tuple(once)), known, self.recoded(cells, known)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.schema.state(), "once": self.once}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(schema=Schema(state["types"], state["categories"]), once=state["once"])
