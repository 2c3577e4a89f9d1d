"""Finds categories in an ONNX graph.

No standard operator folds letters whatever the locale, so the graph lists the usual spellings of
each category, with the codes that the core's reader gives them.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _elmcore as core
from .._data.schema import Schema

_ML = "ai.onnx.ml"
TEXT_OPSETS = {"": 20, _ML: 2}
_MOST_PADDED = 10_000  # categories, beyond which there are no spellings with tabs or line ends
_NOT_FOUND = -2.0


def _spellings(text: str, padded: bool) -> Iterator[str]:
    forms = {text, text.upper(), text.lower(), text.title(), text.capitalize(), text.swapcase()}
    if not text.isascii():
        forms |= {unicodedata.normalize(kind, each) for each in forms for kind in ("NFC", "NFD")}
    if re.fullmatch(r"-?\d+(\.0*)?", text, re.ASCII):
        whole = int(text.partition(".")[0][:300])
        forms |= {f"{whole:0{width}}{end}" for width in range(1, 7) for end in ("", ".0", ".00")}
    words = [each.split() for each in forms]
    forms |= {space.join(each) for each in words for space in (" ", "\xa0", "")}
    yield from forms
    for blank in "\t\r\n\xa0" * padded:
        yield from (each for form in forms for each in (form + blank, blank + form))


def _look_up(graph: Any, x: str, table: dict[str, float], default: float) -> str:
    keys, codes = [*table], [*table.values()]
    found: str = graph.add(
        "LabelEncoder", x, domain=_ML, keys_strings=keys, values_floats=codes, default_float=default
    )
    return found


def _with_single_spaces(graph: Any, x: str, most_words: int) -> str:
    """Joins the first words. A longer text ends in the next one, and so is no category."""

    def text(value: str) -> str:
        name: str = graph.constant(np.array([value], object))
        return name

    # Further words make the result as wide for any row, and are told from real ones afterwards.
    padded = graph.add("StringConcat", x, text(" \x1f" * (most_words + 1)))
    words = graph.add("StringSplit", padded, maxsplit=most_words + 1)
    joined = ""
    for place in range(most_words + 1):
        word = graph.add("Gather", words, graph.constant(np.array(place, np.int64)), axis=2)
        spaced = graph.add("StringConcat", text(" "), word) if place else word
        word = graph.add("Where", graph.add("Equal", word, text("\x1f")), text(""), spaced)
        joined = graph.add("StringConcat", joined, word) if joined else word
    return joined


def category_codes(graph: Any, x: str, schema: Schema, column: int) -> str:
    known = [*core.GAPS, "NAN", "NAT", "NONE", *filter(None, schema.categories[column])]
    others = [
        each for text in known for each in sorted(_spellings(text, len(known) < _MOST_PADDED))
    ]
    texts = [*dict.fromkeys(known + others)]
    cells = zip(texts, schema.native.read_each(column, texts), strict=True)
    codes = {text: code for text, code in cells if code is not None}
    bare: dict[str, float] = {}
    for text, code in codes.items():
        bare.setdefault(re.sub(" +", " ", text).strip(" "), code)
    # Where spaces alone tell categories apart, the text as it is decides.
    exact = {
        text: code
        for text, code in codes.items()
        if code >= 0 and code != bare[re.sub(" +", " ", text).strip(" ")]
    }
    most_words = max(len(text.split()) for text in known)
    found = _look_up(
        graph,
        _with_single_spaces(graph, x, most_words),
        {text: code for text, code in bare.items() if code != -1},
        -1.0,
    )
    if not exact:
        return found
    own = _look_up(graph, x, exact, _NOT_FOUND)
    is_other = graph.add("Equal", own, graph.constant(np.array(_NOT_FOUND, np.float32)))
    chosen: str = graph.add("Where", is_other, found, own)
    return chosen
