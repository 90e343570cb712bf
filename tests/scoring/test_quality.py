"""The measures of ranking quality, against values worked out by hand and by trec_eval."""

from itertools import permutations, product
from math import log2

import pytest
from pytest import approx

import simclick

ONCE = {"replicates": 1, "estimators": [], "traffic": {"sessions_per_day": 20}, "loop": {"cycles": 1}}


def measured(**keys):
    return simclick.run(ONCE | {"arms": {"arm": "incumbent"}, "references": False} | keys).cycles.row(0, named=True)


def graded(folder, grades, **keys):
    """A world whose incumbent shows each query's items in the order of their ``grades``."""
    rows = [(query, rank, grade) for query, listed in grades.items() for rank, grade in enumerate(listed, 1)]
    (folder / "labels.qrels").write_text("".join(f"{query} 0 d{rank} {grade}\n" for query, rank, grade in rows))
    (folder / "ranked.run").write_text("".join(f"{query} Q0 d{rank} {rank} {-rank} x\n" for query, rank, _ in rows))
    incumbent = {"type": "run_file", "path": folder / "ranked.run"}
    return {"type": "judgments", "path": folder / "labels.qrels", "incumbent": incumbent, **keys}


@pytest.mark.parametrize("page_size", [1, 3, 10])
def test_each_measure_has_its_hand_worked_value_whatever_the_page_size(tmp_path, page_size):
    dcg = 3 / log2(3) + 1 / log2(5)
    expected = {
        "dcg@4": dcg,
        "ndcg@4": dcg / (7 + 3 / log2(3) + 1 / 2),
        "err@4": 3 / 8 / 2 + 5 / 8 * 1 / 8 / 4,
        "mrr@4": 1 / 2,
        "mrr@1": 0,
        "map@4": (1 / 2 + 2 / 4) / 3,
        "map@50": (1 / 2 + 2 / 4 + 3 / 5) / 3,
        "precision@4": 2 / 4,
        "precision@50": 3 / 50,
    }
    row = measured(world=graded(tmp_path, {"q": [0, 2, 0, 1, 3]}), page={"size": page_size}, metrics=list(expected))
    assert {name: row[name] for name in expected} == approx(expected)


def test_without_a_cutoff_each_segment_is_cut_at_its_own_page(tmp_path):
    segments = {"phone": {"share": 3, "page": {"size": 2}}, "desktop": {"page": {"size": 5}}}
    row = measured(world=graded(tmp_path, {"q": [0, 2, 0, 1, 3]}), segments=segments, metrics=["precision"])
    assert row["precision"] == approx(0.75 * 1 / 2 + 0.25 * 3 / 5)


def test_the_keys_move_the_threshold_and_the_top_of_the_scale(tmp_path):
    metrics = [{"type": "mrr", "min_gain": 7}, {"type": "err", "cutoff": 2, "max_gain": 15}]
    row = measured(world=graded(tmp_path, {"q": [0, 2, 0, 1, 3]}), metrics=metrics)
    assert (row["mrr"], row["err@2"]) == approx((1 / 5, 3 / 16 / 2))


def test_a_query_with_nothing_relevant_is_left_out_only_of_the_ratios(tmp_path):
    row = measured(world=graded(tmp_path, {"q": [1, 0], "none": [0, 0]}), metrics=["ndcg@2", "map@2", "mrr@2", "dcg@2"])
    assert (row["ndcg@2"], row["map@2"], row["mrr@2"], row["dcg@2"]) == approx((1, 1, 0.5, 0.5))


def test_without_grades_err_is_a_cascade_readers_and_relevant_means_above_average():
    chances = [0.2, 0.7, 0.3, 0.6]
    world = {"type": "explicit", "queries": {"q": dict(zip("ABCD", chances, strict=True))}}
    row, err = measured(world=world, metrics=["err@4", "map@4"]), 0
    for liked in product([False, True], repeat=4):
        chance = 1
        for each, yes in zip(chances, liked, strict=True):
            chance *= each if yes else 1 - each
        err += chance / (liked.index(True) + 1) if any(liked) else 0
    assert (row["err@4"], row["map@4"]) == approx((err, (1 / 2 + 2 / 4) / 2))


def test_the_measures_are_trec_evals(public_data, tmp_path):
    folder = public_data / "trec_eval"
    grades = {(row[0], row[2]): 0 for row in map(str.split, (folder / "results.test").read_text().splitlines())}
    grades |= {(row[0], row[2]): row[3] for row in map(str.split, (folder / "qrels.test").read_text().splitlines())}
    (tmp_path / "all.qrels").write_text("".join(f"{q} 0 {item} {grade}\n" for (q, item), grade in grades.items()))
    incumbent = {"type": "run_file", "path": folder / "results.test"}
    world = {"type": "judgments", "path": tmp_path / "all.qrels", "incumbent": incumbent}
    theirs = {"ndcg": "ndcg_cut", "map": "map_cut", "precision": "P"}
    names = {f"{ours}@{k}": f"{theirs[ours]}_{k}" for ours in theirs for k in (5, 10, 30, 100, 500)}
    names["mrr@500"] = "recip_rank"
    row = measured(world=world, metrics=list(names))
    lines = map(str.split, (folder / "out.test.aq").read_text().splitlines())
    published = {name: value for name, query, value in lines if query == "all"}
    assert {name: f"{row[name]:.4f}" for name in names} == {ours: published[name] for ours, name in names.items()}


@pytest.mark.parametrize(
    "behaviour",
    [
        {"type": "pbm", "examination": [0.5, 1, 0.7]},
        {"type": "trust", "examination": [0.9, 1, 0.8], "click_if_relevant": [1, 0.5, 0.9], "click_if_irrelevant": 0},
    ],
    ids=["pbm", "trust"],
)
def test_where_users_look_lower_first_regret_is_clicks_lost_and_no_order_beats_the_oracle(behaviour):
    weights = [
        e * c for e, c in zip(behaviour["examination"], behaviour.get("click_if_relevant", [1] * 3), strict=True)
    ]
    orders = list(permutations([0.9, 0.4, 0.1]))
    clicks = [sum(weight * chance for weight, chance in zip(weights, order, strict=True)) for order in orders]
    worlds = {
        str(order): {"type": "explicit", "queries": {"q": dict(zip("ABC", order, strict=True))}} for order in orders
    }
    keys = {"behaviour": behaviour, "page": {"size": 3}, "sweep": {"world": worlds}}
    cycles = simclick.run(ONCE | keys | {"arms": {"fixed": "incumbent"}, "loop": {"cycles": 2}}).cycles.filter(cycle=2)
    fixed, oracle = cycles.filter(arm="fixed"), cycles.filter(arm="oracle")
    assert fixed["regret"].to_list() == approx([max(clicks) - each for each in clicks])
    assert [ndcg == approx(1) for ndcg in fixed["ndcg"]] == [each == max(clicks) for each in clicks]
    assert oracle.select("regret", "ndcg").rows() == [approx((0, 1))] * len(orders)


def test_rank_one_is_the_slot_that_users_look_at_most():
    world = {"type": "explicit", "queries": {"q": {"A": 0.2, "B": 0.8, "C": 0.5}}}
    row = measured(world=world, behaviour={"examination": [0.5, 1], "type": "pbm"}, page={"size": 2}, metrics=["dcg@3"])
    assert row["dcg@3"] == approx(0.8 + 0.2 / log2(3) + 0.5 / 2)
