import sys
from dataclasses import replace

import numpy as np
import pytest

from simclick import InputError, UnsupportedError, check
from simclick.core.statistics import rank_correlation
from simclick.estimators.base import needs_pages
from simclick.rankers.boosted import LightGBM
from tests.helpers import ABC, simulate

IPS = {"type": "ips", "using": "pbm"}


def test_without_the_extra_a_scenario_fails_at_once_with_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(InputError, match=r'pip install "lightgbm'):
        check({"arms": {"arm": "lightgbm"}})


@pytest.fixture(scope="module")
def misled():
    """A log whose ranker sorted by a feature that says nothing of attractiveness, with some shuffled pages."""
    pytest.importorskip("lightgbm")
    world = {"queries": 100, "candidates": 5, "quality": 0, "fit": 0.5, "feature_noise": 0, "features": 1}
    run = simulate(20_000, policy={"type": "shuffle", "share": 0.1}, world=world | {"incumbent_noise": 100})
    catalog = run.run.world.catalog
    features = np.c_[catalog.features, catalog.incumbent]
    return run.log, replace(catalog, features=features), run.run.world.attractiveness


def test_debiased_labels_and_the_position_term_both_beat_raw_clicks(misled):
    log, catalog, truth = misled
    raw, labels, term = (
        rank_correlation(LightGBM(pages=3000, **keys).train(log, catalog).values, truth)
        for keys in ({}, {"estimator": IPS}, {"position_term": True})
    )
    assert labels > max(0.9, raw + 0.2)
    assert term > raw + 0.1


@pytest.mark.parametrize("keys", [{}, {"estimator": IPS}, {"position_term": True}])
def test_two_fits_give_the_same_scores(misled, keys):
    first, second = (LightGBM(trees=5, pages=500, **keys).train(*misled[:2]).values for _ in range(2))
    assert np.array_equal(first, second)


def test_too_few_examples_to_split_keep_the_live_ranking(misled):
    log = misled[0].where(lambda rows: rows.pair.reshape(len(rows), -1)[:, 0] < 5)
    with pytest.raises(UnsupportedError, match="no split"):
        LightGBM(estimator="naive").train(log, misled[1])


def test_a_world_without_features_is_refused(misled):
    with pytest.raises(InputError, match="this world has none"):
        check({"world": ABC, "arms": {"arm": "lightgbm"}})


def test_the_position_term_cannot_go_with_labels():
    with pytest.raises(InputError, match="learned from raw clicks"):
        check({"arms": {"arm": {"ranker": {"type": "lightgbm", "estimator": "ips", "position_term": True}}}})


def test_only_the_modes_that_read_pages_keep_them():
    assert needs_pages(LightGBM())
    assert not needs_pages(LightGBM(estimator="naive"))
