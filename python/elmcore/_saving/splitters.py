"""scikit-learn's splitters, which a file holds as the ``cv`` of a linear model."""

from inspect import signature
from typing import Any

from sklearn import model_selection

# These names are part of the format.
SPLITTERS: dict[str, type] = {
    name: getattr(model_selection, name)
    for name in (
        *("GroupKFold", "GroupShuffleSplit", "KFold", "LeaveOneGroupOut", "LeaveOneOut"),
        *("LeavePGroupsOut", "LeavePOut", "PredefinedSplit", "RepeatedKFold", "ShuffleSplit"),
        *("StratifiedKFold", "TimeSeriesSplit"),
    )
}


def arguments_of(splitter: Any) -> dict[str, Any]:
    held = vars(splitter) | vars(splitter).get("cvargs", {})
    return {name: held[name] for name in signature(type(splitter)).parameters}
