import json
import re
from datetime import timedelta

import jsonschema
import pytest
import yaml

from simclick import InputError, Scenario, check, load_scenario
from simclick.scenario import bundled
from simclick.scenario.help import starter
from simclick.scenario.json_schema import json_schema
from simclick.scenario.sweep import points


@pytest.fixture
def load(tmp_path):
    def from_text(text, *overrides):
        (tmp_path / "shop.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_scenario(tmp_path / "shop.yaml", overrides)

    return from_text


@pytest.mark.parametrize(("typed", "value"), [("1e5", 1e5), ("100_000", 1e5), ("1e-3", 0.001), ("010", 10)])
def test_numbers_are_read_as_people_write_them(load, typed, value):
    assert load(f"traffic: {{sessions_per_day: {typed}}}").traffic.sessions_per_day == value


def test_shares_counts_and_durations_have_their_usual_spellings(load):
    scenario = load("arms: {a: {policy: {type: Swap, share: 2%}}}\nloop: {cycles: 1e1, retrain_every: 1.5 hours}")
    assert scenario.arms["a"].policy.share == 0.02
    assert (scenario.loop.cycles, scenario.loop.retrain_every) == (10, timedelta(minutes=90))


def test_names_stay_as_typed(load):
    world = "world: {type: explicit, queries: {1:30: {no: 0.1, 007: 0.2, 1.10: 0.3, null: 0.4, 7: 0.5}}}"
    scenario = load(f"name: 1.10\n{world}\narms: {{off: table}}\nestimators: [{{type: naive, name: no}}]")
    assert list(scenario.world.queries["1:30"]) == ["no", "007", "1.10", "null", "7"]
    assert (scenario.name, list(scenario.arms), scenario.estimators[0].label) == ("1.10", ["off"], "no")


def test_an_empty_file_is_the_default_scenario(load):
    assert load("# nothing yet\n") == Scenario(name="shop")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert load(starter().replace("\n", "\r\n").encode(encoding)) == load(starter())


def test_a_segments_page_keeps_the_keys_that_it_does_not_set(load):
    scenario = load("page: {size: 8, next_page: 0.3}\nsegments: {phone: {page: {size: 10}}}")
    for version in (scenario, load_scenario(scenario.model_dump(mode="json"))):
        assert [(surface.page.size, surface.page.next_page) for surface in version.surfaces] == [(10, 0.3)]


def test_anchors_and_merges_share_settings(load):
    scenario = load("arms:\n  a: &base {ranker: table, policy: swap}\n  b: {<<: *base, policy: shuffle}")
    assert [(arm.ranker.type, arm.policy.type) for arm in scenario.arms.values()] == [
        ("table", "swap"),
        ("table", "shuffle"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", '2:1: the key "seed" is given twice; the first is at .*:1:1'),
        (
            "seed: 1\nbehaviour:\n  examinaton: 1",
            '3:3: unknown key "examinaton" in behaviour; did you mean "examination"',
        ),
        ("page:\n\tsize: 5", "2:1: not valid YAML: a tab"),
        ("behaviour:\n  type: dbn\n  continuation: 1.2", "3:3: behaviour.continuation: must be at most 1, not 1.2"),
        ("behaviour:\n  examination:\n  - 1\n  - 1.2", "4:5: behaviour.examination.2: must be at most 1"),
        ("\nbehaviour: {examination: [1, 0.5]}", "2:13: behaviour.examination: has 2 values, but the page has 10"),
        ("behaviour: casade", '1:1: behaviour: unknown behaviour "casade"; did you mean "cascade"'),
        ("replicates: true", '1:1: replicates: expected a number, not "true"'),
        ("replicates: 2.5", "1:1: replicates: expected a whole number"),
        ("replicates:", "1:1: replicates: expected a whole number, not an empty value"),
        ("world: {base: nan}", "1:9: world.base: must be a finite number"),
        ("world:\n  zipf: 0,5", "2:3: world.zipf: .*decimal point"),
        ("page: {size:5}", '1:8: unknown key "size:5" in page; put a space after the colon'),
        ("loop: {retrain_every: 90}", "1:8: loop.retrain_every: expected a duration with its unit"),
        ("world: {type: letor}", '1:1: world needs the key "path"'),
        ("world: {type: letor, path: gone.txt}", "1:22: world.path: no file at .*gone.txt"),
        ("world: {items: 5}", "1:1: world.candidates: 20 candidates cannot come from 5 items"),
        ("estimators:\n- naive\n- naive", '3:3: estimators.2: two estimators are called "naive"'),
        ("arms: {a: {policy: {type: swap, share: {phone: 1%}}}}", '1:41: .*unknown segment "phone"'),
        ("arms: {a: {split: [{ranker: table}]}}", "1:21: .*learns from clicks"),
        ("timeline:\n- {type: drift, at: 9d}", "2:17: timeline.1.at: the run ends at 8d"),
        ("name: !!python/object/apply:os.getcwd []", "1:7: the tag .* is not allowed"),
        ("seed: 1\n---\nseed: 2", "3:1: a second document"),
        ("- seed", "1: a scenario holds keys with values"),
        (b"seed: 1\nname: caf\xe9 au lait", "2: not text .*UTF-8"),
        ("sweep:\n  page.sise: [5]", '2:3: unknown key "sise" in page'),
        ("sweep:\n  page.size: [5, 0]", "2:3: page.size: must be at least 1, not 0 .*page.size = 0"),
        ("sweep:\n  page.size: 5", "2:3: .* needs a list of values"),
    ],
)
def test_a_mistake_is_refused_with_file_line_and_cause(load, text, message):
    with pytest.raises(InputError, match=rf"shop\.yaml:{message}"):
        load(text)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(300))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * 1_000_001, "limit of 1,000,000 bytes"),
        ("a: " + "[" * 500, "limit of 40 levels"),
        (TOWER, "limit of 40 levels"),
        (LAUGHS, "limit of 100,000 values"),
        ("a: &a [*a]", "refers to no anchor"),
        ("world: {queries: 1e9}", r"1:1: world: would need about [\d,]+ GB"),
        ("world: {items: 1e12}", "would need about"),
        ("traffic: {sessions_per_day: 1e10}", "sessions in one run"),
        ("loop: {cycles: 1e9}", "at most 10000"),
        ("loop: {cycles: 1000, retrain_every: 1000d}", "100 years"),
        ("timeline: [{type: drift, at: 0, every: 1s}]", "limit of 10,000 times"),
        (f"sweep: {{seed: {list(range(99))}, page.size: {list(range(1, 99))}}}", "9,702 combinations"),
    ],
    ids=lambda value: value[:20],
)
def test_a_scenario_past_a_limit_is_refused(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_a_path_is_relative_to_its_file_or_else_to_the_command_line(load, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for folder in (tmp_path, elsewhere):
        (folder / "labels.txt").touch()
    monkeypatch.chdir(elsewhere)
    text = "world: {type: judgments, path: labels.txt}"
    assert load(text).world.path == tmp_path / "labels.txt"
    assert load(text, "world.path=labels.txt").world.path == elsewhere / "labels.txt"


def test_set_reaches_short_forms_defaults_lists_and_dotted_names(load):
    scenario = load(
        "behaviour: dbn\narms: {v1.2: {ranker: {estimator: ips}}}\nestimators: [naive, ips]",
        "behaviour.continuation=0.5",
        "arms.v1.2.ranker.estimator.clip=10%",
        "estimators.ips.using=oracle",
        "estimators.1.name=raw",
        "page.size=5",
    )
    assert (scenario.behaviour.continuation, scenario.page.size) == (0.5, 5)
    assert scenario.arms["v1.2"].ranker.estimator.clip == 0.1
    assert (scenario.estimators[0].label, scenario.estimators[1].using.type) == ("raw", "oracle")
    defaults = load("", "arms.debiased.policy.share=5%").arms
    assert (list(defaults), defaults["debiased"].policy.share) == (["naive", "debiased"], 0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("loop.cycle=3", 'unknown key "cycle" in loop; did you mean "cycles"'),
        ("arms.debaised.policy.share=5%", 'did you mean "debiased"'),
        ("seed", "expected KEY=VALUE"),
        ("seed=x", "expected a number"),
    ],
)
def test_a_bad_set_is_named_in_the_error(load, change, message):
    with pytest.raises(InputError, match=f"^--set {re.escape(change)}: .*{message}"):
        load("seed: 1", change)


def test_a_sweep_runs_every_combination_under_readable_labels(load):
    text = "sweep:\n  behaviour: [pbm, {type: dbn, continuation: 0.5}]\n  arms.debiased.policy.share: [1%, 0.5]"
    found = points(load(text))
    assert [tuple(point.labels.values()) for point in found] == [
        ("pbm", 0.01),
        ("pbm", 0.5),
        ("dbn", 0.01),
        ("dbn", 0.5),
    ]
    assert (found[2].scenario.behaviour.continuation, found[2].scenario.arms["debiased"].policy.share) == (0.5, 0.01)
    assert [point.scenario.behaviour.type for point in points(load(text, "behaviour=cascade"))] == ["cascade"] * 2


@pytest.mark.parametrize("sweep", ["{behaviour: [pbm, trust]}", "{case: {a: {behaviour: pbm}, b: {behaviour: trust}}}"])
def test_a_sweep_never_undoes_a_set(load, sweep):
    inside = points(load(f"sweep: {sweep}", "behaviour.examination.power=3"))
    assert [(p.scenario.behaviour.type, p.scenario.behaviour.examination.power) for p in inside] == [
        ("pbm", 3),
        ("trust", 3),
    ]
    assert {p.scenario.behaviour.type for p in points(load(f"sweep: {sweep}", "behaviour=dbn"))} == {"dbn"}


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft202012Validator.check_schema(schema := json_schema())
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize("name", bundled())
def test_a_bundled_scenario_is_valid_and_survives_being_written_out(name, validator, load):
    scenario = check(name).scenario
    assert scenario.description
    validator.validate(yaml.safe_load(bundled()[name].read_text(encoding="utf-8")))
    written = scenario.model_dump(mode="json")
    assert load(yaml.safe_dump(written, sort_keys=False)).model_dump(mode="json") == written


def test_the_json_schema_accepts_the_starter_and_catches_mistakes(validator):
    validator.validate(yaml.safe_load(starter()))
    for mistake in ({"behaviour": "casade"}, {"page": {"sise": 3}}, {"behaviour": {"type": "dbn", "continuation": 2}}):
        assert not validator.is_valid(mistake)
    assert validator.is_valid({"page": {"size": 1000}}) and not validator.is_valid({"page": {"size": 1001}})


def test_every_reference_in_the_json_schema_resolves(validator):
    targets = set(re.findall(r'"#/\$defs/([^"]+)"', json.dumps(validator.schema)))
    assert "Sensitivity" in targets
    assert targets <= set(validator.schema["$defs"])


def test_the_json_schema_gives_help_without_python_examples(validator):
    assert validator.schema["description"].startswith("A simclick experiment")
    assert ">>>" not in json.dumps(validator.schema)
