"""Plain Python and NumPy values as JSON, with each array in an entry of its own.

docs/format.md lists the tags.
"""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core

_RAW_KINDS = "biufcmMSU"
_TYPES = {"float": float, "float32": np.float32, "float64": np.float64}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_LONGEST_RANGE = 10_000  # a few bytes must not stand for much memory


class Encoder:
    def __init__(self, file: core.ModelWriter, entry: str) -> None:
        self._file, self._entry, self._arrays = file, entry, 0

    def write(self, value: object, name: str) -> None:
        text = json.dumps(self.encode(value, name)).encode()
        self._file.add_bytes(self._entry, np.frombuffer(text, np.uint8))

    def encode(self, value: Any, name: str) -> Any:
        """``name`` is for the message if the value cannot be saved."""
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind in (list, tuple):
            items = [self.encode(item, name) for item in value]
            return items if kind is list else {"tuple": items}
        if kind is dict and all(type(key) is str for key in value):
            return {
                "dict": {key: self.encode(item, f"{name}.{key}") for key, item in value.items()}
            }
        if isinstance(value, dict):
            return {"pairs": [self.encode([key, item], name) for key, item in value.items()]}
        if kind is range and len(value) <= _LONGEST_RANGE:
            return {"range": [value.start, value.stop, value.step]}
        if kind is bytes:
            return {"bytes": value.hex()}
        if isinstance(value, np.generic):
            return {"scalar": self.encode(np.asarray(value), name)}
        if isinstance(value, np.ndarray) and value.dtype.kind in _RAW_KINDS + "OT":
            return self._array(np.asarray(value), name)
        if isinstance(value, np.dtype):
            return {"dtype": value.str}
        if kind is type and value in _TYPES.values():
            return {"type": value.__name__}
        if kind in (np.random.RandomState, np.random.Generator):
            legacy = kind is np.random.RandomState
            state = value.get_state(legacy=False) if legacy else value.bit_generator.state
            if state["bit_generator"] in _BIT_GENERATORS:
                return {"random": [legacy, self.encode(state, name)]}
        return self.other(value, name)

    def other(self, value: Any, name: str) -> Any:
        raise TypeError(
            f"{name} holds a {type(value).__name__}, which a model file cannot; "
            "use plain numbers, strings or arrays there"
        )

    def _array(self, array: NDArray[Any], name: str) -> Any:
        if array.dtype.kind not in _RAW_KINDS:
            items = self.encode(array.ravel().tolist(), name)
            return {"items": [array.dtype.kind, array.shape, items]}
        entry = f"{self._entry}.{self._arrays}"
        self._arrays += 1
        self._file.add_bytes(entry, array.ravel().view(np.uint8))
        return {"array": [array.dtype.str, array.shape, entry]}


@contextmanager
def blaming_the_file() -> Iterator[None]:
    """Reports errors as a damaged file. Invalid contents can have a valid checksum."""
    try:
        yield
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        RuntimeError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        if str(error).startswith("the model file"):
            raise
        raise ValueError(f"the model file is damaged: {error!r}") from error


class Decoder:
    def __init__(self, file: core.ModelFile) -> None:
        self._file = file
        self._used: set[str] = set()

    def read(self, entry: str) -> Any:
        with blaming_the_file():
            return self.decode(json.loads(self._file.read(entry).tobytes()))

    def decode(self, tree: Any) -> Any:
        if isinstance(tree, list):
            return [self.decode(item) for item in tree]
        if not isinstance(tree, dict):
            return tree
        ((tag, body),) = tree.items()
        match tag:
            case "float":
                return float(body)
            case "tuple":
                return tuple(self._list(body))
            case "dict":
                return {key: self.decode(item) for key, item in body.items()}
            case "pairs":
                return dict(self._list(body))
            case "range":
                if len(numbers := range(*body)) > _LONGEST_RANGE:
                    raise ValueError(f"{numbers} is too long")
                return numbers
            case "bytes":
                return bytes.fromhex(body)
            case "scalar":
                return self.decode(body)[()]
            case "array":
                return self._array(*body)
            case "items":
                kind, shape, items = body
                objects = np.fromiter(self._list(items), object).reshape(shape)
                return objects.astype("T") if kind == "T" else objects
            case "dtype":
                return _raw_dtype(body)
            case "type":
                return _TYPES[body]
            case "random":
                return _random_source(body[0], self.decode(body[1]))
        return self.other(tag, body)

    def other(self, tag: str, body: Any) -> Any:
        raise ValueError(f"the model file holds a {tag!r}, which this elmcore does not know")

    def _list(self, tree: Any) -> list[Any]:
        if not isinstance(tree, list):
            raise TypeError("a list is missing")
        return [self.decode(item) for item in tree]

    def _array(self, dtype: str, shape: list[int], entry: str) -> NDArray[Any]:
        if entry in self._used:  # or a small file could fill the memory
            raise ValueError(f"{entry} is used twice")
        self._used.add(entry)
        data = self._file.read(entry)
        array = data.view(_raw_dtype(dtype)).reshape(shape)
        if array.size == 0 and sum(array.shape) > _LONGEST_RANGE:
            raise ValueError(f"{entry} is empty, but has the shape {array.shape}")
        if (
            array.dtype.kind == "U"
            and (data.view(f"{array.dtype.str[0]}u4") > sys.maxunicode).any()
        ):
            raise ValueError(f"{entry} is not text")
        return array


def _raw_dtype(text: str) -> np.dtype[Any]:
    dtype = np.dtype(str(text))
    if dtype.kind not in _RAW_KINDS:
        raise ValueError(f"{text} is not a plain dtype")
    return dtype


def _random_source(legacy: bool, state: dict[str, Any]) -> Any:
    # NumPy indexes its buffers with these, and does not check them.
    in_range = 0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4
    if state["bit_generator"] not in _BIT_GENERATORS or not in_range:
        raise ValueError("the random state is not valid")
    bits = getattr(np.random, state["bit_generator"])()
    if not legacy:
        bits.state = state
        return np.random.Generator(bits)
    source = np.random.RandomState(bits)
    source.set_state(state)
    return source
