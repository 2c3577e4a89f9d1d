"""Unicode case folding and normalisation, for matching categories in another spelling."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

_LAST_CASED = 0x1E950
_SHARP_S_AND_DOTLESS_I = "\xdf\u1e9e\u0131"  # whose capitals are ASCII
_NUMBER = re.compile(r"0*(-?\d+?)(?:([.,]\d*[1-9])0*|[.,]0*)?", re.ASCII)


def folded(text: str) -> str:
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", text).upper().casefold())


def key_of(text: str) -> str:
    """The normalised text that the core compares if there is no exact match."""
    number = _NUMBER.fullmatch(text)
    return number[1] + (number[2] or "") if number else "".join(folded(text).split())


@cache
def _all_folds() -> dict[str, str]:
    letters = map(chr, range(0xA1, _LAST_CASED))
    changing = (
        x for x in letters if x.upper() != x.casefold() or not unicodedata.is_normalized("NFD", x)
    )
    return {letter: fold for letter in changing if (fold := folded(letter)) != letter}


def folds_for(texts: Iterable[str]) -> dict[str, str]:
    """Maps each non-ASCII letter that could match a part of these texts to its folded form.

    A model stores this map, so that C needs no Unicode tables.
    """
    joined = "".join(texts)
    if joined.isascii():
        return {letter: folded(letter) for letter in _SHARP_S_AND_DOTLESS_I} if joined else {}
    used = {part for letter in set(joined) for part in folded(letter)}
    return {letter: fold for letter, fold in _all_folds().items() if used.issuperset(fold)}
