import gzip

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import simclick
from simclick.core.randomness import RandomKey
from tests.helpers import by_item

LETOR = """\
2 qid:b 1:0.9 2:5 #docid = d1
0 qid:b 1:0.1 2:5 #docid = d2
1 qid:b 1:0.5 2:5 #docid = d3
0 qid:a 1:0.3 2:5 #docid = d4
0 qid:a 1:0.2 2:5 #docid = d5
1 qid:c 1:0.4 2:5 #docid = d6
"""
QUICK = {"replicates": 1, "traffic": {"sessions_per_day": 3000}, "loop": {"cycles": 2}}


def build(**world):
    return simclick.load_scenario({"world": world}).world.build(RandomKey(1))


def ndcg(results, arm):
    return results.cycles.filter(arm=arm)["ndcg"][-1]


@pytest.fixture
def letor(tmp_path):
    (tmp_path / "labels.txt").write_text(LETOR)
    return tmp_path / "labels.txt"


@pytest.mark.parametrize(
    ("rule", "by_grade"),
    [
        ({}, [0.1, 0.4, 1]),
        ({"max_grade": 4}, [0.1, 0.16, 0.28]),
        ({"attractiveness": "linear", "floor": 0}, [0, 0.5, 1]),
        ({"attractiveness": [0.05, 0.05, 0.9]}, [0.05, 0.05, 0.9]),
    ],
)
def test_grades_become_attractiveness_by_the_stated_rule(letor, rule, by_grade):
    world = build(type="letor", path=letor, **rule)
    assert world.catalog.items == ("d1", "d2", "d3", "d4", "d5", "d6")
    assert by_item(world.catalog, world.attractiveness) == approx(np.array(by_grade)[[0, 0, 2, 0, 1, 1]])


@pytest.mark.parametrize("rule", [{"attractiveness": [0.1, 0.5]}, {"max_grade": 1}])
def test_a_grade_beyond_the_rule_is_refused(letor, rule):
    with pytest.raises(simclick.InputError, match="grade"):
        build(type="letor", path=letor, **rule)


def test_the_order_of_a_file_and_its_compression_change_nothing(letor, tmp_path):
    other = tmp_path / "reversed.txt.gz"
    other.write_bytes(gzip.compress("\n".join(reversed(LETOR.splitlines())).encode()))
    first, second = (simclick.run({**QUICK, "world": {"type": "letor", "path": path}}) for path in (letor, other))
    assert first.cycles.equals(second.cycles)
    assert first.estimates.equals(second.estimates)


def test_the_incumbent_is_trained_on_labels_and_empty_queries_are_left_out(letor):
    results = simclick.run({**QUICK, "world": {"type": "letor", "path": letor}})
    assert ndcg(results, "incumbent") == 1  # The first feature is in the order of the grades.
    assert "1 of 3 queries have nothing relevant; nDCG leaves them out" in results.notes


def test_ties_follow_seeded_noise_and_not_ids_or_file_order(tmp_path):
    path = tmp_path / "sorted.txt"
    path.write_text("".join(f"{int(d < 1)} qid:{q} 1:1 #docid = {d}\n" for q in range(600) for d in range(3)))
    world = build(type="letor", path=path)
    place = np.flatnonzero(world.gain[world.catalog.incumbent_order]) % 3
    assert stats.chisquare(np.bincount(place, minlength=3)).pvalue > 0.001


def test_test_files_get_no_traffic_and_are_scored_apart(letor, tmp_path):
    held_out = tmp_path / "test.txt"
    held_out.write_text("0 qid:z 1:0.9 2:5\n1 qid:z 1:0.1 2:5\n")
    results = simclick.run({**QUICK, "world": {"type": "letor", "path": letor, "test_path": held_out}})
    assert results.cycles.filter(arm="incumbent")["test_ndcg"].to_list() == approx([1 / np.log2(3)] * 2)
    assert "z" not in results.estimates["query"]
    with pytest.raises(simclick.InputError, match='query "b" is in'):
        build(type="letor", path=letor, test_path=letor)


def test_a_sweep_holds_its_labels_once_and_a_changed_file_is_read_again(letor):
    scenario = {"world": {"type": "letor", "path": letor}, "sweep": {"world.floor": [0, 0.1]}}
    first, second = (point.scenario.world for point in simclick.check(scenario).points)
    assert first.labels is second.labels
    letor.write_text(LETOR.replace("2 qid:b", "3 qid:b"))
    assert build(type="letor", path=letor).gain.max() == 7


def test_an_explicit_world_keeps_its_order_and_shares_items_between_queries():
    queries = {"shoes": {"B": 0.2, "A": {"attractiveness": 0.8, "satisfaction": 0.3}}, "boots": {"A": 0.5}}
    world = build(type="explicit", queries=queries, traffic={"shoes": 3})
    catalog = world.catalog
    assert [catalog.items[item] for item in catalog.item[catalog.incumbent_order]] == ["A", "B", "A"]
    assert catalog.items == ("A", "B")
    assert by_item(catalog, world.satisfaction) == approx([0.6, 0.3, 0.6])
    assert world.traffic == approx([0.25, 0.75])


def test_a_synthetic_world_has_the_spreads_that_it_was_given():
    world = build(queries=2000, items=4000, candidates=20, quality=0.8, fit=0.3, incumbent_noise=1, zipf=1)
    catalog, log_odds = world.catalog, np.log(world.attractiveness / (1 - world.attractiveness))
    assert (np.bincount(catalog.item) == 10).all()
    assert len(set(zip(catalog.query, catalog.item, strict=True))) == catalog.pairs
    item_mean = np.bincount(catalog.item, log_odds) / 10
    assert log_odds.mean() == approx(-1.5, abs=4 * 0.8 / 4000**0.5)
    assert (log_odds - item_mean[catalog.item]).var() * 10 / 9 == approx(0.09, rel=4 * (2 / 36_000) ** 0.5)
    assert item_mean.var() == approx(0.64 + 0.009, rel=4 * (2 / 4000) ** 0.5)
    assert np.corrcoef(log_odds, catalog.incumbent)[0, 1] == approx(0.5**0.5, abs=4 * 0.5 / 4000**0.5)
    assert np.sort(world.traffic)[::-1] / world.traffic.max() == approx(1 / np.arange(1, 2001))
    assert abs(np.corrcoef(log_odds, np.arange(catalog.pairs) % 20)[0, 1]) < 4 / catalog.pairs**0.5


def test_what_the_candidate_generator_misses_is_never_shown_and_caps_the_oracle():
    results = simclick.run({**QUICK, "world": {"queries": 100, "items": 2000, "recall": 0.5}, "page": {"size": 20}})
    assert results.cycles["catalogue_coverage"][0] == approx(0.5, abs=4 * 0.5 / 2000**0.5)
    assert ndcg(results, "oracle") < 0.8


def test_a_run_file_ranks_what_it_lists_and_reports_the_rest(letor, tmp_path):
    run = tmp_path / "system.run"
    run.write_text("b Q0 d2 1 9 x\nb Q0 stranger 2 8 x\nb Q0 d1 3 7 x\n")
    arms = {"system": {"ranker": {"type": "run_file", "path": run}}}
    results = simclick.run({**QUICK, "world": {"type": "letor", "path": letor}, "arms": arms})
    assert ndcg(results, "system") == approx(((3 / np.log2(3) + 1 / 2) / (3 + 1 / np.log2(3)) + 1) / 2)
    assert "1 of the run's 3 rows" in results.cycles["note"][1]
    run.write_text("x Q0 y 1 9 x\n")
    with pytest.raises(simclick.InputError, match=r"system\.run: no \(query, item\)"):
        simclick.check({"world": {"type": "letor", "path": letor}, "arms": arms})


@pytest.mark.parametrize(
    ("kind", "file"),
    [
        *[("letor", f"mq2008/S{part}.txt") for part in range(1, 6)],
        ("letor", "lightgbm/rank.test"),
        ("letor", "ranklib/title_judgments.txt"),
        ("judgments", "qrels/qrels.dl19-passage.txt"),
        ("judgments", "qrels/qrels.web.201-250.txt"),
        ("judgments", "trec_eval/qrels.test"),
        ("judgments", "quepid/Broad_Query_Set_rated.csv"),
    ],
)
def test_the_loop_learns_on_every_public_label_file(public_data, kind, file):
    world = {"type": kind, "path": public_data / file}
    results = simclick.run({**QUICK, "world": world, "traffic": {"sessions_per_day": 100_000}})
    assert ndcg(results, "incumbent") < ndcg(results, "debiased") <= ndcg(results, "oracle") == approx(1)


@pytest.mark.parametrize(("size", "published"), [(5, 0.2768), (10, 0.3016), (20, 0.3525), (100, 0.3916)])
def test_ndcg_agrees_with_trec_eval(public_data, size, published):
    run = {"type": "run_file", "path": public_data / "trec_eval/results.test"}
    world = {"type": "judgments", "path": public_data / "trec_eval/qrels.test", "gain": "linear", "incumbent": run}
    results = simclick.run({**QUICK, "world": world, "page": {"size": size}, "arms": {"run": "incumbent"}})
    assert results.cycles.filter(pl.col("arm") == "run")["ndcg"].to_list() == approx([published] * 2, abs=5e-5)
