"""Least squares, with and without penalties. Needs neither SciPy nor scikit-learn.

float32 input, and integers of up to 16 bits, give float32; anything else float64. Complex input
gives complex64 or complex128 by the same rule. The ``dtype`` argument overrides the precision.
Input is never written to.

If ``A`` or ``B`` is a PyTorch tensor, :func:`ridge` and :func:`fista` work in float64 on its
device, and give a tensor there.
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
