"""What a trainer is given: rows on a device, and the workers that read them."""

from typing import Any

from .descent import Descent
from .rows import DeviceRows
from .square import Square
from .steps import Side
from .worker import float_type


class Device(DeviceRows):
    def square(self, single: bool) -> Square:
        return Square(self, float_type(single))

    def descent(self, front: dict[str, Any], *rest: Any) -> Descent:
        return Descent(self, Side(self, front), *rest)
