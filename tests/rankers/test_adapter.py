import json
import os
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import simclick
from simclick.rankers.adapter import ModelRanker
from tests.helpers import simulate

SMALL = {"replicates": 1, "loop": {"cycles": 3}, "traffic": {"sessions_per_day": 2000}, "estimators": []}

PLUGIN = """
from typing import Any
import numpy as np
from simclick import register
from simclick.rankers.adapter import ModelRanker

class Projection:
    def __init__(self):
        self.tags, self.squash = {"a", "b", "c", "d"}, lambda x: x * 2
    def fit(self, X, y):
        self.weights = np.linalg.lstsq(X, y - y.mean())[0]
    def predict(self, X):
        return self.squash(X @ self.weights)

@register
class Projecting(ModelRanker):
    type: str = "projecting"
    model: Any = Projection()
"""


class LeastSquares:
    def __init__(self, ridge=0):
        self.ridge = ridge

    def fit(self, X, y, sample_weight):
        assert not hasattr(self, "weights"), "fitted twice"
        X = np.c_[X, np.ones(len(X))]
        self.weights = np.linalg.solve((X.T * sample_weight) @ X + self.ridge, X.T @ (y * sample_weight))

    def predict(self, X):
        return X @ self.weights[:-1]


def scenario(model):
    return SMALL | {"arms": {"mine": {"ranker": ModelRanker(model=model)}}}


@pytest.fixture(scope="module")
def logged():
    run = simulate(20_000)
    return run.log, run.run.world.catalog


def test_each_retraining_fits_a_fresh_copy_and_improves_on_the_incumbent():
    model = LeastSquares()
    ndcg = simclick.run(scenario(model)).cycles.filter(arm="mine")["ndcg"]
    assert ndcg[-1] > ndcg[0] + 0.03
    assert not hasattr(model, "weights")


def test_a_run_resumes_with_an_equal_model_and_refuses_another(tmp_path):
    simclick.run(scenario(LeastSquares()), tmp_path, figures=False)
    simclick.run(scenario(LeastSquares()), tmp_path, figures=False, resume=True)
    with pytest.raises(simclick.InputError, match="cannot resume"):
        simclick.run(scenario(LeastSquares(ridge=1)), tmp_path, figures=False, resume=True)


def test_a_plugin_files_model_is_described_alike_in_every_process(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    code = (
        "import json, sys, simclick; plan = simclick.check({'arms': {'a': 'projecting'}}, plugins=sys.argv[1:]);"
        "print(json.dumps(plan.manifest()['scenario']['arms']['a']['ranker']['model']))"
    )
    command = [sys.executable, "-c", code, str(tmp_path / "mine.py")]
    first, second = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second
    assert json.loads(first).startswith("Projection ")


@pytest.mark.parametrize("model, cause", [("sklearn.svm.SVR", "only Python"), (LeastSquares, "not its class")])
def test_text_or_a_class_is_not_a_model(model, cause):
    with pytest.raises(ValueError, match=cause):
        ModelRanker(model=model)


def test_a_classifier_in_a_pipeline_is_fitted_to_the_weighted_cross_entropy(logged):
    pytest.importorskip("sklearn")
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from simclick.rankers.linear import Linear

    chance = ModelRanker(model=make_pipeline(StandardScaler(), LogisticRegression(C=1e9, tol=1e-9))).train(*logged)
    own = Linear(loss="pointwise", penalty=1e-8).train(*logged).values
    assert np.diff(np.log(chance.values / (1 - chance.values))) == approx(np.diff(own), abs=0.002)
    assert chance.note == ""


def test_an_unseeded_forest_gives_the_same_scores_twice(logged):
    ranker = ModelRanker(model=pytest.importorskip("sklearn.ensemble").RandomForestRegressor(3))
    assert np.array_equal(ranker.train(*logged).values, ranker.train(*logged).values)


def test_a_model_that_takes_no_weights_is_noted(logged):
    model = pytest.importorskip("sklearn.neighbors").KNeighborsClassifier()
    assert "no sample_weight" in ModelRanker(model=model).train(*logged).note
