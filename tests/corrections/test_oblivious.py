from pytest import approx

TOP_TWO = {"type": "pbm", "examination": [1, 0.5]}


def test_ignoring_the_policy_scales_each_item_by_its_chance_of_being_shown(exact):
    log = exact.log("pbm", {"AB": 0.75, "AC": 0.25})
    estimate = exact.run(log, type="policy_oblivious", using=TOP_TWO)
    assert estimate.values == approx([0.8, 0.375, 0.05])
    assert estimate.low is None
    assert exact.run(log, type="ips", using=TOP_TWO).values == approx([0.8, 0.5, 0.2])
