"""At infinite data each model gives the parameters that made the log, and refuses what the log leaves open."""

import numpy as np
import pytest
from pytest import approx

from simclick import ClickLog
from simclick.errors import UnsupportedError
from simclick.log import Counts
from tests.click_models.enumerated import (
    BROWSING,
    LAMBDA,
    OFFSET,
    SLOPE,
    THETA,
    chance_of,
    estimates,
    exact_log,
    log_of,
)
from tests.estimators.pages import ATTRACTIVENESS, SATISFACTION, catalog_of

ABC, FIXED = catalog_of(3), [(0, 1, 2)]


@pytest.mark.parametrize(
    ("users", "no_click", "first_and_last"),
    [("pbm", 0.1425, 0.03), ("dcm", 0.08, 0.048), ("dbn", 0.0938, 0.02592), ("ccm", 0.1072, 0.0128),
     ("ubm", 0.1316, 0.0352), ("trust", 0.08178, 0.03828)],
)  # fmt: skip
def test_the_enumeration_agrees_with_rational_arithmetic(users, no_click, first_and_last):
    assert [chance_of(users, (0, 1, 2), clicks) for clicks in ([0, 0, 0], [1, 0, 1])] == approx(
        [no_click, first_and_last]
    )


@pytest.mark.parametrize(
    ("users", "name", "keys", "truth"),
    [
        ("pbm", "pbm_em", {}, {"examination": THETA}),
        ("pbm", "ubm_em", {}, {"examination": THETA}),
        ("cascade", "cascade_mle", {}, {}),
        ("cascade", "dcm_em", {}, {"continue_after_click": [0, 0, np.nan]}),
        ("dcm", "dcm_em", {}, {"continue_after_click": [*LAMBDA[:2], np.nan]}),
        ("sdbn", "dbn_em", {"continuation": 1}, {"satisfaction": SATISFACTION}),
        ("sdbn", "dbn_em", {}, {"continuation": [1]}),
        ("dbn", "dbn_em", {}, {"continuation": [0.9], "relevance": [0.48, 0.15, 0.18]}),
        ("ubm", "ubm_em", {}, {"examination_after_click": BROWSING}),
        (
            "ccm",
            "ccm_em",
            {},
            {"continuation": [0.8], "continue_after_irrelevant": [0.6], "continue_after_relevant": [0.1]},
        ),
    ],
)
def test_a_model_recovers_its_own_users(users, name, keys, truth):
    found = estimates(name, exact_log(users), ABC, **keys)
    near = 1e-4 if truth.get("continuation") == [1] else 1e-5  # A prior holds it 1 / sqrt(sessions) short of 1.
    for estimand, values in {"attractiveness": ATTRACTIVENESS, **truth}.items():
        assert found[estimand].values == approx(np.array(values), abs=near, nan_ok=True)
        assert found[estimand].diagnostics["converged"] == 1


@pytest.mark.parametrize(
    ("users", "name", "curve"),
    [("cascade", "cascade_mle", [1, 0.2, 0.1]),
     ("dcm", "dcm_em", [1, 0.68, 0.476]), ("ubm", "ubm_em", [1, 0.84, 0.554]),
     ("dbn", "dbn_em", [1, 0.468, 0.35802]), ("ccm", "ccm_em", [1, 0.32, 0.184]),
     ("cascade", "ubm_em", [1, 0.2, 0.1])],
)  # fmt: skip
def test_examination_is_the_mean_over_the_logged_pages(users, name, curve):
    pages = exact_log(users, sessions=1e13).pages
    weight = pages.weight * np.where((pages.pair == [0, 1, 2]).all(axis=1), 1, 1e-3)
    found = estimates(name, log_of(pages.pair, pages.click, weight), ABC, held_out=False)
    assert found["examination"].values == approx(curve, abs=1e-3)


@pytest.mark.parametrize("sessions", [1.5, 1e15])
def test_trust_bias_is_known_up_to_the_scale_of_relevance(sessions):
    found = estimates("trust_em", ClickLog.of(exact_log("trust", sessions=sessions).counts), ABC)
    assert found["relative_slope"].values == approx([1, 7 / 12, 7 / 24], abs=1e-5)
    assert found["relative_offset"].values[:2] == approx([0, -2 / 15], abs=1e-5)
    assert found["top_click_rate"].values == approx([0.88, 0.7, 0.52], abs=1e-5)
    # Rank 3's line reaches 0 at r = -1/7, and rank 1's reaches 1 at r = 1.
    assert found["click_slope"].values == approx(SLOPE * 8 / 7, abs=1e-5)
    assert found["click_offset"].values == approx(OFFSET - SLOPE / 7, abs=1e-5)
    assert found["attractiveness"].values == approx((7 * ATTRACTIVENESS + 1) / 8, abs=1e-5)
    assert "do not fix the scale" in found["click_slope"].note


def test_items_of_equal_relevance_cannot_show_trust_bias():
    counts = Counts.of([0, 0, 1, 1], [1, 2, 1, 2], 1000, [700, 275, 690, 280])
    with pytest.raises(UnsupportedError, match="different relevance"):
        estimates("trust_em", ClickLog.of(counts), ABC)


def test_a_prior_does_not_touch_the_curve_of_a_tiny_fractional_log():
    log = ClickLog.of(exact_log("pbm", sessions=1.5).counts)
    assert estimates("pbm_em", log, ABC)["examination"].values == approx(THETA)


@pytest.mark.parametrize("name", ["pbm_em", "trust_em", "ubm_em", "dbn_em"])
def test_fixed_rankings_cannot_identify_examination(name):
    with pytest.raises(UnsupportedError, match="examination cannot be identified"):
        estimates(name, exact_log("pbm", FIXED), ABC)


@pytest.mark.parametrize(
    ("users", "name", "keys"),
    [("cascade", "cascade_mle", {}), ("dcm", "dcm_em", {}), ("dbn", "dbn_em", {"continuation": 0.9})],
)
def test_on_fixed_rankings_a_chain_gives_attractiveness_but_no_curve(users, name, keys):
    found = estimates(name, exact_log(users, FIXED), ABC, **keys)
    assert found["attractiveness"].values == approx(ATTRACTIVENESS, abs=1e-5)
    assert not found["examination"].supported.any()
    assert "examination cannot be identified" in found["examination"].note


def test_an_item_that_is_always_last_has_no_satisfaction():
    found = estimates("dbn_em", exact_log("dbn", FIXED), ABC, continuation=0.9)
    assert found["satisfaction"].values == approx([0.6, 0.3, np.nan], abs=1e-5, nan_ok=True)
    assert found["relevance"].supported.all()
    assert "mean satisfaction" in found["relevance"].note


@pytest.mark.parametrize(("name", "estimand"), [("pbm_em", "examination"), ("trust_em", "relative_slope")])
def test_a_rank_that_is_not_connected_to_rank_one_has_no_value(name, estimand):
    found = estimates(name, exact_log("pbm", [(0, 1, 2), (1, 0, 2)]), ABC)
    assert found[estimand].values == approx([1, 0.5, np.nan], abs=1e-5, nan_ok=True)
    assert "rank 3" in found[estimand].note
    assert found["attractiveness"].supported.tolist() == [True, True, False]


def test_changes_that_never_reach_rank_one_give_no_curve():
    with pytest.raises(UnsupportedError, match="no item moves between rank 1 and another"):
        estimates("pbm_em", exact_log("pbm", [(0, 1, 2), (0, 2, 1)]), ABC)
