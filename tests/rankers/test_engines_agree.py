import numpy as np
import pytest
from polars.testing import assert_frame_equal

from simclick.engine import batch
from tests.helpers import simulate

IPS = {"type": "ips", "using": "pbm"}
ARMS = [
    ({"type": "linear", "estimator": IPS}, {"type": "plackett_luce", "share": 0.5}),
    ({"type": "table", "estimator": IPS}, "thompson"),
    ({"type": "position_feature", "pair_terms": True}, "last_slot"),
    ({"type": "matrix_factorization", "epochs": 5, "using": "pbm"}, "plackett_luce"),
    ({"type": "lightgbm", "trees": 3, "position_term": True}, "greedy"),
]


@pytest.mark.parametrize("ranker, policy", ARMS, ids=[ranker["type"] for ranker, _ in ARMS])
def test_both_engines_and_any_batch_size_give_the_same_log(ranker, policy, monkeypatch):
    if ranker["type"] == "lightgbm":
        pytest.importorskip("lightgbm")
    keys = {
        "world": {"queries": 8, "items": 30, "candidates": 9, "recall": 0.8},
        "page": {"size": 3, "next_page": 0.5, "max_pages": 2},
        "users": {"count": 12},
    }
    each = simulate(300, 3, ranker, policy, engine="per_user", **keys)
    monkeypatch.setattr(batch, "BATCH", 70)
    together = simulate(300, 3, ranker, policy, **keys)
    assert set(each.log.pages.version) == {1, 2, 3}
    for column in ("version", "user", "pair", "click", "weight"):
        assert np.array_equal(getattr(each.log.pages, column), getattr(together.log.pages, column))
    assert_frame_equal(each.tables["cycles"], together.tables["cycles"], check_exact=True)
