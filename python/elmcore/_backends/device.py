"""What a trainer is given: rows on a device, and the workers that read them."""

from typing import Any

from torch import Tensor

from .byte_ridge import ByteRidge
from .descent import Descent
from .encoder import fit_encoder
from .leave_one_out import LeaveOneOut
from .rows import DeviceRows
from .square import Square
from .steps import Side
from .worker import float_type


class Device(DeviceRows):
    def square(self, single: bool) -> Square:
        return Square(self, float_type(single))

    def descent(self, front: dict[str, Any], *rest: Any) -> Descent:
        return Descent(self, Side(self, front), *rest)

    def byte_ridge(self, features: dict[str, Any], *rest: Any) -> ByteRidge:
        return ByteRidge(self, Side(self, features), *rest)

    def leave_one_out(self, features: dict[str, Any], *rest: Any) -> LeaveOneOut:
        return LeaveOneOut(self, Side(self, features), *rest)

    def encoder(self, given: dict[str, Any], *rest: Any) -> tuple[Tensor, Tensor]:
        return fit_encoder(self, Side(self, given), *rest)
