import pytest
import yaml

import simclick
from simclick import InputError, check
from simclick.scenario import bundled
from simclick.scenario.help import starter
from tests.helpers import ABC, assert_same_tables
from tests.scenario.drawing import data_files

BASE = {
    "replicates": 1,
    "references": False,
    "world": {"queries": 3, "items": 12, "candidates": 6},
    "page": {"size": 4},
    "traffic": {"sessions_per_day": 150},
    "loop": {"cycles": 2},
    "arms": {"a": {"ranker": "table", "policy": {"type": "swap", "share": 0.5}}},
    "estimators": ["naive"],
}
OWN_PAGES = {"a": {"behaviour": "dbn", "page": {"size": 2}}, "b": {"behaviour": "pbm", "page": {"size": 3}}}


def idle_notes(scenario, **overrides):
    return [note for note in check(scenario, overrides=overrides).notes if "has no effect" in note]


@pytest.fixture(scope="module")
def letor(tmp_path_factory):
    return {"type": "letor", "path": str(data_files(tmp_path_factory.mktemp("data"))[0])}


@pytest.mark.parametrize(
    ("key", "value", "setting"),
    [
        ("world.satisfaction", 0.1, {}),
        ("world.conspicuous", 0.5, {}),
        ("world.feature_noise", 3, {}),
        ("world.base", 1, {"world.grades": [0.5, 0.5]}),
        ("world.incumbent_noise", 0, {"world.incumbent": "random"}),
        ("world.gain", "linear", {"world.grades": [0.4, 0.3, 0.3], "users": {"count": 3}, "estimators": []}),
        ("world.zipf", 2, {"world": ABC}),
        ("behaviour.snippet_pull", 0.5, {}),
        ("behaviour", "cascade", {"segments": OWN_PAGES}),
        ("page.size", 5, {"segments": OWN_PAGES, "page": {}}),
        ("page.max_pages", 2, {}),
        ("page.next_page", 0.5, {"world": ABC}),
        ("segments.a.page.fold", 2, {"segments": OWN_PAGES}),
        ("segment_by", "query", {}),
        ("traffic.peak", "3h", {}),
        ("loop.window", "3h", {"arms": {"a": "random"}, "estimators": []}),
        ("loop.deploy_delay", "3h", {"arms": {"a": "incumbent"}}),
        ("arms.a.gate", "ab_test", {"arms": {"a": "incumbent"}, "estimators": []}),
        ("arms.a.policy.depth", 9, {}),
        ("estimators.naive.window", "2d", {}),
        (
            "evaluate.methods.naive_ndcg.sessions",
            5,
            {"evaluate.methods": [{"type": "naive_ndcg", "clicks": "training"}]},
        ),
    ],
)
def test_a_key_is_named_if_it_changes_no_result(key, value, setting):
    without, given = (simclick.run(BASE, overrides=setting | extra) for extra in ({}, {key: value}))
    assert_same_tables(without, given)
    assert [note.partition(" ")[0] for note in given.notes if note not in without.notes] == [key]


@pytest.mark.parametrize(
    "setting",
    [
        {"world.satisfaction": 0.1, "timeline": [{"type": "redesign", "at": "1d", "behaviour": "dbn"}]},
        {"world.conspicuous": 0.5, "behaviour": "outlier"},
        {"world.feature_noise": 3, "estimators": ["dla"]},
        {"page.max_pages": 2, "segments": {"a": {}, "b": {"page": {"next_page": 0.5}}}},
        {"world.feature_noise": 3, "estimators": ["direct"]},
        {"loop.window": "3h"},
    ],
)
def test_a_key_that_something_else_brings_into_play_is_not_named(setting):
    assert not idle_notes(BASE, **setting)


def test_incumbent_noise_in_a_letor_world_is_named_even_at_its_default_with_a_way_out_that_works(letor):
    (note,) = idle_notes({"world": letor | {"incumbent_noise": 2}})
    assert note.startswith("world.incumbent_noise has no effect") and "incumbent_share: null" in note
    with pytest.raises(InputError, match="incumbent_noise: 0 and incumbent_share: null"):
        check({"world": letor | {"incumbent": "oracle"}})
    perfect = simclick.run(BASE | {"world": letor | {"incumbent_noise": 0, "incumbent_share": None}})
    assert perfect.cycles["ndcg"][0] == pytest.approx(1)


@pytest.mark.parametrize(
    "sweep",
    [
        {"world.incumbent_noise": [0, 2], "page.size": [2, 3]},
        {"case": {"good": {"world.incumbent_noise": 0}, "poor": {}}},
        {"traffic": [{"peak": "3h"}, {"peak": "9h"}]},
    ],
)
def test_a_sweep_whose_values_all_give_the_same_results_is_refused(letor, sweep):
    with pytest.raises(InputError, match=f'every value of "{next(iter(sweep))}" gives the same results, as .* no eff'):
        check({"world": letor, "sweep": sweep})


def test_a_sweep_over_a_key_inside_an_idle_block_is_refused_with_its_line(tmp_path):
    (file := tmp_path / "shop.yaml").write_text(
        "segments: {a: {behaviour: dbn}}\nsweep:\n  behaviour.examination: [1, 0.5]"
    )
    with pytest.raises(InputError, match=r"shop.yaml:3:3: .* behaviour has no effect: every segment has its own"):
        check(file)


def test_a_key_that_is_idle_at_some_points_is_named_only_if_it_is_swept(letor):
    shares = {"world.incumbent_share": [None, 0.5]}
    assert not idle_notes({"world": letor | {"incumbent_noise": 1}, "sweep": shares})
    (note,) = idle_notes({"world": letor, "sweep": shares | {"world.incumbent_noise": [0, 1]}})
    assert "at 2 of the sweep's 4 points" in note


def test_a_scenario_that_is_written_out_in_full_names_just_what_the_short_one_did(letor):
    short = {"world": letor | {"incumbent_noise": 1}}
    written = check(short).scenario.model_dump(mode="json")
    assert len(idle_notes(short)) == 1
    assert idle_notes(written) == idle_notes(short)


def test_a_plug_in_declares_its_own():
    class Smoothed(simclick.Ranker):
        prior: float = 1
        smooth: bool = False

        def fit(self, log, catalog):
            return catalog.incumbent

        def idle_keys(self, around):
            if not self.smooth:
                yield "prior", "smooth is off"

    assert idle_notes({"arms": {"a": Smoothed(prior=2)}}) == ["arms.a.ranker.prior has no effect: smooth is off"]
    assert not idle_notes({"arms": {"a": Smoothed(prior=2, smooth=True)}, "world": {"feature_noise": 2}})


def test_no_bundled_scenario_sets_an_idle_key():
    sources = {name: name for name in bundled()} | {"starter": yaml.safe_load(starter())}
    assert {name: notes for name, source in sources.items() if (notes := idle_notes(source))} == {}
