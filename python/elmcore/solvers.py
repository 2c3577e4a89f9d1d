"""Least squares, with and without penalties. This module needs only NumPy.

The result is in float32 if the input is float32 or integers of up to 16 bits, and in float64
otherwise. Complex input gives complex64 or complex128 by the same rule. The ``dtype`` argument
overrides this. The input is never modified.

If ``A`` or ``B`` is a PyTorch tensor, :func:`ridge` and :func:`fista` compute in float64 on its
device, and return a tensor on that device.
"""

from ._data.systems import ConvergenceWarning
from ._solvers.lasso import FistaPath, FistaResult, fista, fista_path
from ._solvers.online_ridge import OnlineRidge
from ._solvers.ridge import RidgeFit, RidgePath, pinv, ridge, ridge_path

__all__ = [
    "ConvergenceWarning",
    "FistaPath",
    "FistaResult",
    "OnlineRidge",
    "RidgeFit",
    "RidgePath",
    "fista",
    "fista_path",
    "pinv",
    "ridge",
    "ridge_path",
]
