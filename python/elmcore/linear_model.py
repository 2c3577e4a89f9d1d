"""Linear regression with the names, parameters and attributes of ``sklearn.linear_model``.

The classes are thin layers over :mod:`elmcore.solvers`. They save, freeze and export like any other
model. :doc:`/docs/linear_model` lists how they differ from scikit-learn's.
"""

from ._estimators.lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV, MultiTaskLasso
from ._estimators.ridge import Ridge, RidgeCV

__all__ = ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV", "MultiTaskLasso", "Ridge", "RidgeCV"]
