"""Dask promises no order of rows after a shuffle, such as that of a merge."""

from typing import Any

import dask
import dask.array as da

# In the names of tasks. A shuffle by plain tasks keeps its order.
_UNORDERED = ("diskshuffle", "shuffle-transfer", "hash-join-transfer")
_SORTING = ("set_partitions_pre",)


def _tasks(collection: Any, marks: tuple[str, ...]) -> frozenset[str]:
    names = {str(key[0] if isinstance(key, tuple) else key) for key in collection.__dask_graph__()}
    return frozenset(name for name in names if any(mark in name for mark in marks))


def _shuffles(collection: Any) -> frozenset[str]:
    """Before optimising, which gives each choice of columns a shuffle of its own."""
    if not isinstance(collection, da.Array):
        collection = collection.to_delayed(optimize_graph=False)[0]
    return _tasks(collection, _UNORDERED)


def pinned(values: tuple[Any, ...], lazy: list[Any]) -> tuple[Any, ...]:
    """The values. After a shuffle, the lazy ones are computed once and together, and kept."""
    given = [value for value in values if value is not None and not isinstance(value, int | float)]
    if not any(_tasks(each, _UNORDERED) for each in lazy):
        return values
    shared = len(lazy) == len(given) and len({*map(_shuffles, lazy)}) == 1
    if not shared and not all(_tasks(each, _SORTING) for each in lazy):
        raise ValueError(
            "the rows of X, y and any weights or groups may not belong together: Dask promises no "
            "order after a merge or shuffle, and they do not come of the same one; persist() the "
            "DataFrame, and take them all from that"
        )
    kept = dict(zip(map(id, lazy), dask.persist(*lazy, optimize_graph=False), strict=True))
    return tuple(kept.get(id(value), value) for value in values)
