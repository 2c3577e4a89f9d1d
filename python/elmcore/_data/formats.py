"""Infers the format of a column of text. The core then parses the column by that format."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from .. import _elmcore as core
from .cells import Survey, text_of

_TRIED_TEXTS = 200  # enough to rule out numbers quickly in most columns of categories
# A few words among many distinct numbers mark missing values. But a column with only a few
# recurring values, such as "1", "2" and "3+", holds categories.
_MOST_LEVELS, _STRAY_WORDS, _STRAY_SHARE = 12, 4, 0.05
_CURRENCIES = re.compile(
    r"AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KRW|MXN|MYR|NGN"
    r"|NOK|NZD|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR|Rs\.?|Rp|kr\.?|Fr\.",
    re.IGNORECASE,
)
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "m": 1e6, "B": 1e9, "bn": 1e9, "G": 1e9, "T": 1e12}
_METRIC = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "c": 1e-2, "m": 1e-3, "µ": 1e-6}
_PADDED = re.compile(r"0\d+")
_VERSION = re.compile(r"(\d\.\d\d?|\d\d\.\d)\.\d\d")


class Reading(NamedTuple):
    type: str
    format: tuple[str, ...] = ()


class AmbiguousError(ValueError):
    """A column can be read in two ways. The caller puts the column's name before the message."""


def _cells(reading: Reading, texts: list[str]) -> list[float | None]:
    reader = core.CellReader([reading.type], [reading.format], [()], {}, text_of)
    return reader.read_each(0, texts)


def _with_strays(reading: Reading, texts: Counter[str], read: list[str]) -> Reading | None:
    """The reading, with unparsed texts counted as missing; or None if those are too many."""
    strays = len(texts) - len(read)
    if strays == 0:
        return reading
    rows = sum(map(texts.__getitem__, read))
    few = strays <= _STRAY_WORDS + _STRAY_SHARE * len(read) or rows > 0.95 * texts.total()
    varied = len(read) > _MOST_LEVELS or len(read) > max(rows / 2, 2 * strays)
    if not few or not varied or any(map(_PADDED.fullmatch, read)):  # "007" is a code
        return None
    return reading._replace(format=(*reading.format, "strays"))


def _values(reading: Reading, texts: list[str]) -> dict[str, float]:
    pairs = zip(texts, _cells(reading, texts), strict=True)
    return {text: cell for text, cell in pairs if cell is not None and cell == cell}


def _as_dates(texts: Counter[str]) -> Reading | None:
    dated = [text for text in texts if not _VERSION.fullmatch(text)]
    readings = [
        Reading("date", (f"{each} first", "as written")) for each in ("day", "month", "year")
    ]
    found = [_values(reading, dated) for reading in readings]
    most = max(map(len, found))
    if most == 0 or len(set().union(*found)) > most + _STRAY_WORDS + _STRAY_SHARE * most:
        _refuse_mixed_orders(found, texts)
        return None
    if len(plain := _values(Reading("date", ("as written",)), dated)) == most and all(
        each == plain for each in found[:2]
    ):
        readings[0] = Reading("date", ("as written",))
    by_day, by_month, by_year = (each if len(each) == most else None for each in found)
    spans = [max(each.values()) - min(each.values()) if each else 0 for each in found]
    # A year of two digits comes last, unless that would spread the dates over far more years.
    if by_year and all(len(found[k]) < most or spans[k] > 2 * spans[2] for k in (0, 1)):
        chosen = 2
    else:
        chosen = 0 if by_day else 1
    reading = _with_strays(readings[chosen], texts, [*found[chosen]])
    if (
        reading
        and "strays" in reading.format
        and (found[0] | found[1]).keys() - found[chosen].keys()
    ):
        _refuse_mixed_orders(found, texts)
        return None
    if reading and chosen == 0 and by_day and by_month:
        unclear = [text for text in by_day if by_day[text] != by_month.get(text)]
        if unclear and not all("." in text[:3] for text in unclear):  # dots mean day first
            raise AmbiguousError(
                f"holds dates such as {unclear[0]!r}, which may have the day or the month first; "
                "parse it, as with pandas.to_datetime and its dayfirst"
            )
    return reading


def _refuse_mixed_orders(found: list[dict[str, float]], texts: Counter[str]) -> None:
    by_day, by_month = found[0].keys() - found[1].keys(), found[1].keys() - found[0].keys()
    if by_day and by_month and 2 * len(found[0] | found[1]) > len(texts):
        raise AmbiguousError(
            f"holds dates with the day first, as {min(by_day)!r}, and with the month first, as "
            f"{min(by_month)!r}; parse each source by itself, as with pandas.to_datetime"
        )


def _as_times(texts: Counter[str]) -> Reading | None:
    reading = Reading("number", ("clock",))
    timed = [text for text in texts if re.search(r":|\d ?[ap]\.?m|\d day", text, re.IGNORECASE)]
    read = _values(reading, timed)
    return _with_strays(reading, texts, [*read]) if read else None


def _is_unit(prefix: str, suffix: str) -> bool:
    """Whether these words around a number are a unit. "shop 7" is a name, not an amount."""
    is_money = len(prefix) <= 4 and any(unicodedata.category(each) == "Sc" for each in prefix)
    if prefix and not (is_money or _CURRENCIES.fullmatch(prefix)):
        return False
    return not suffix or (len(suffix) <= 16 and suffix[0] not in "-.,:;_()[]<>=#@&|0123456789")


def _factors(main: tuple[str, str], units: list[tuple[str, str]]) -> dict[tuple[str, str], float]:
    """The factor of each unit that is a multiple of the main one, or another spelling of it."""
    best: dict[tuple[str, str], float] = {}
    for base in {main[1], main[1][1:], main[1][2:]}:
        scales = {"": 1.0} | (_METRIC if base.isalpha() else _MULTIPLES)
        sizes = {scale + base: factor for scale, factor in scales.items()}
        sizes = {key.lower(): factor for key, factor in reversed(sizes.items())} | sizes
        found = {
            (prefix, suffix): size / sizes[main[1]]
            for prefix, suffix in units
            if main[1] in sizes
            and prefix.lower() == main[0].lower()
            and (size := sizes.get(suffix, sizes.get(suffix.lower())))
        }
        if not base and len(found) > 1:  # so that a bare number is itself
            found = {unit: factor * sizes[main[1]] for unit, factor in found.items()}
        best = max(best, found, key=len)
    same = "".join(main).lower()
    return {unit: 1.0 for unit in units if "".join(unit).lower() == same} | best


def _decimal_mark(bodies: dict[str, tuple[bool, bool]], has_unit: bool) -> tuple[str, ...]:
    """Chooses the decimal mark. ``bodies`` says if each number parses by a point, and a comma."""
    shown = Counter(each for body, each in bodies.items() if each != (True, True))
    unclear = [body for body, each in bodies.items() if all(each) and re.search("[.,]", body)]
    points, commas = shown[True, False], shown[False, True]
    if unclear and min(points, commas) > _STRAY_SHARE * max(points, commas):
        raise AmbiguousError(
            f"holds numbers with a decimal point and with a decimal comma, so {unclear[0]!r} may "
            "be either; give each file's decimal and thousands to read_csv"
        )
    if commas > points:
        return ("decimal comma",)
    if points or not unclear:
        return ("decimal point",) * any("," in body for body, each in bodies.items() if each[0])
    # Every mark has three digits after it. Next to integers, a trailing zero suggests thousands.
    has_whole, has_comma = len(unclear) < len(bodies), "," in unclear[0]
    grouped = len(unclear) >= 30 or any(body.endswith("0") for body in unclear)
    if not has_comma and not (has_unit and has_whole):
        return ()
    if has_whole and not grouped:
        raise AmbiguousError(
            f"holds numbers such as {unclear[0]!r}, whose mark may be for decimals or for "
            "thousands; give read_csv its decimal and thousands"
        )
    return ("decimal point",) if has_comma else ("decimal comma",)


def _as_numbers(texts: Counter[str]) -> Reading | None:
    by_unit: dict[tuple[str, str], list[str]] = defaultdict(list)
    bodies: dict[str, tuple[str, bool, bool]] = {}
    for text in texts:
        if (parts := core.number_parts(text)) and (parts[3] or parts[4]):
            by_unit["".join(parts[0].split()), "".join(parts[2].split())].append(text)
            bodies[text] = parts[1], parts[3], parts[4]
    words = [text for text in texts if re.fullmatch(r"true|false|[+-]?inf(inity)?", text, re.I)]
    units = sorted(filter(lambda unit: _is_unit(*unit), by_unit), key=lambda u: -len(by_unit[u]))
    factors = _factors(units[0], units) if units else {}
    if units and units[0] == ("", "") and len(factors) == 1 and len(units) > 1:
        factors |= _factors(units[1], units) if len(by_unit[units[1]]) > 3 else {}
    named = [text for unit in factors if any(unit) for text in by_unit[unit]]
    read = [*named, *by_unit.get(("", ""), ()), *words]
    # One or two texts such as "2A" or "3+" do not show a unit.
    plain_to_see = any(re.search(r"[ .,%\xa0]|^\W", text) for text in named[:3])
    if not read or (named and not plain_to_see and len(named) < 3 and len(read) <= _MOST_LEVELS):
        return None
    listed = [f"{unit[0]}#{unit[1]}={factor:g}" for unit, factor in factors.items() if any(unit)]
    if (reading := _with_strays(Reading("number", tuple(listed)), texts, read)) is None:
        _refuse_mixed_units(texts, by_unit, units)
        return None
    marks = {bodies[text][0]: bodies[text][1:] for text in read if text in bodies}
    return reading._replace(format=(*reading.format, *_decimal_mark(marks, bool(named))))


def _refuse_mixed_units(
    texts: Counter[str], by_unit: dict[tuple[str, str], list[str]], units: list[tuple[str, str]]
) -> None:
    """Raises for amounts in several units. Read as categories, most of them would be dropped."""
    amounts = [text for unit in units[:3] for text in by_unit[unit]]
    once = sum(texts[text] == 1 for text in amounts)
    if (
        len(units) > 1
        and len(amounts) > max(0.95 * len(texts), _MOST_LEVELS)
        and (5 * once > texts.total() and sum(map(any, units[:3])) > 1)
    ):
        first, second = (by_unit[unit][0] for unit in units[:2])
        raise AmbiguousError(
            f"holds numbers in several units, as {first!r} and {second!r}; convert them to one"
        )


def reading_of(column: Survey) -> Reading:
    """Raises AmbiguousError where the value of a text depends on who wrote it."""
    reading: Reading | None = None
    if column.categorical or not column.texts:
        kind = "category" if column.categorical else column.native or "unused"
        reading = Reading(kind, ("as written",) * (kind == "date"))
    elif _may_be_values([*islice(column.texts, _TRIED_TEXTS)]):
        texts = column.texts
        reading = _as_dates(texts) or _as_times(texts) or _as_numbers(texts)
    kind, words = reading or Reading("category")
    return Reading(kind, tuple(dict.fromkeys((*words, *column.format))))


def _may_be_values(texts: list[str]) -> bool:
    parts = [each for each in map(core.number_parts, texts) if each]
    if 2 * len(parts) < len(texts):
        return all(text.lower().lstrip("+-") in ("true", "false", "inf") for text in texts)
    dated = _values(Reading("date", ("month first",)), texts)
    return 2 * (len(dated) + sum(_is_unit(each[0].strip(), "") for each in parts)) >= len(
        parts
    ) or any(_values(Reading("date", ("day first",)), texts))


def widened(fitted: Reading, column: Survey) -> Reading:
    """Extends the fit's format by what a later column shows and the fit left open.

    That can be the order of a date, the decimal mark, or that other words mean a missing value.
    """
    try:
        own = reading_of(replace(column, categorical=False))
    except AmbiguousError:
        return fitted
    units = [
        {word.rpartition("=")[0].lower() for word in each.format if "#" in word or word == "clock"}
        for each in (own, fitted)
    ]
    if len(column.texts) <= _MOST_LEVELS and own.type == "number":  # so few would be a guess
        return fitted
    if own.type != fitted.type or not units[0] <= units[1]:
        return fitted
    more = [
        word
        for sign in (" first", "decimal ", "strays")
        for word in own.format
        if sign in word and not any(sign in known for known in fitted.format)
    ]
    return Reading(fitted.type, (*fitted.format, *more))


def readings_of(columns: list[Survey]) -> list[Reading]:
    """Raises one error for all columns that are ambiguous."""
    readings, faults = [], []
    for column in columns:
        try:
            readings.append(reading_of(column))
        except AmbiguousError as error:
            faults.append(f"column {column.name!r} of X {error}")
    if faults:
        raise ValueError(".\n".join(faults) + ".\nGive a column of categories a categorical dtype.")
    return readings


def described(kind: str, words: tuple[str, ...]) -> str:
    """The format in words, as ``column_kinds_`` shows it."""
    units = [word.rpartition("=") for word in words if "#" in word]
    named = [unit.replace("#", "") for unit, _, factor in units if factor == "1"][:1]
    text = "time of day or duration, in days" if "clock" in words else kind
    text += f" in {named[0]}" if named else ""
    details = [word for word in words if word.endswith((" first", "decimal comma"))]
    details += ["with multiples"] * any(factor != "1" for _, _, factor in units)
    return ", ".join([text, *details, *["other text is a gap"] * ("strays" in words)])
