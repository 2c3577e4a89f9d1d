import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import elmcore
from support import ESTIMATORS, TRANSFORMERS, small


@estimator_checks.parametrize_with_checks([kind() for kind in ESTIMATORS])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_column_names(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")  # on purpose
@pytest.mark.parametrize("kind", TRANSFORMERS)
@pytest.mark.parametrize(
    "check",
    [
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
    ],
)
def test_feature_names_and_set_output(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind())


def test_grid_search_over_a_pipeline_in_two_processes():
    wine = load_wine(as_frame=True)
    labels = np.array(["barolo", "grignolino", "barbera"])[wine.target]
    pipeline = make_pipeline(elmcore.ELMAutoencoder(random_state=0), small(elmcore.ELMClassifier))
    search = GridSearchCV(pipeline, {"elmclassifier__n_hidden": [1, 200]}, n_jobs=2)
    search.fit(wine.data, labels)
    assert search.best_params_ == {"elmclassifier__n_hidden": 200}
    assert search.best_score_ > 0.93
