from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from tqdm import tqdm

Progress: TypeAlias = Callable[[str, float], None] | None

_FORMAT = "{desc:16} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


@contextmanager
def progress_bars(shown: bool) -> Iterator[Progress]:
    """A callback for the core that draws one bar for each stage on standard error."""
    bar = None

    def report(stage: str, fraction: float) -> None:
        nonlocal bar
        if bar is None:
            bar = tqdm(desc=stage, total=1.0, bar_format=_FORMAT)
        bar.update(fraction - bar.n)
        if fraction == 1:
            bar.close()
            bar = None

    try:
        yield report if shown else None
    finally:
        if bar is not None:
            bar.close()
