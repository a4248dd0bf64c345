"""Unchanged scikit-learn gives on our arrays what it gives on NumPy's."""

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import MinMaxScaler, Normalizer, PolynomialFeatures, StandardScaler

import spillway as sw

X, Y = make_classification(600, 8, n_informative=6, n_redundant=0, n_classes=3, random_state=1)
ESTIMATORS = [
    PCA(4, svd_solver="full"), PCA(4, svd_solver="covariance_eigh", whiten=True),
    PCA(3, svd_solver="randomized", power_iteration_normalizer="QR", random_state=1),
    Ridge(solver="svd"), LogisticRegression(tol=1e-6), LogisticRegression(class_weight="balanced"),
    LinearDiscriminantAnalysis(),
    GaussianMixture(3, init_params="random_from_data", random_state=1),
    GaussianMixture(2, covariance_type="diag", init_params="random", random_state=1),
    Nystroem(n_components=30, random_state=1), PolynomialFeatures(3),
    StandardScaler(), MinMaxScaler(), Normalizer(),
]


def outputs(estimator, x, y):
    fitted = clone(estimator).fit(x, y)
    return {name: getattr(fitted, name)(x) for name in ("transform", "predict", "predict_proba")
            if hasattr(fitted, name)}


@pytest.mark.parametrize("dtype, tolerance", [("float64", 1e-7), ("float32", 1e-2)])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_results_are_those_on_numpy(estimator, dtype, tolerance):
    x = X.astype(dtype)
    expected = outputs(estimator, x, Y)
    with sklearn.config_context(array_api_dispatch=True):
        got = outputs(estimator, sw.asarray(x), sw.asarray(Y))
    assert expected and got.keys() == expected.keys()
    for name, result in got.items():
        assert isinstance(result, sw.ndarray)
        if expected[name].dtype.kind == "i":  # In float32, a point on a border may cross it.
            assert np.mean(sw.asnumpy(result) != expected[name]) <= tolerance
        else:
            np.testing.assert_allclose(sw.asnumpy(result), expected[name], tolerance, tolerance)
