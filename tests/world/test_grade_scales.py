import numpy as np
import pytest
from pytest import approx

import simclick
from tests.world.test_sources import build


@pytest.fixture
def ratings(tmp_path):
    def save(*grades):
        path = tmp_path / "ratings.csv"
        path.write_text("query,docid,rating\n" + "".join(f"q,d{at},{grade}\n" for at, grade in enumerate(grades)))
        return {"type": "judgments", "path": path}

    return save


@pytest.mark.parametrize("keys", [{}, {"max_grade": 100}])
def test_a_scale_of_0_to_100_keeps_its_levels_apart(ratings, keys):
    world = build(**ratings(100, 10, 1, 0), **keys)
    assert np.sort(world.attractiveness) == approx([0.1, 0.109, 0.19, 1])
    assert np.sort(world.gain) == approx([0, 1, 10, 100])


def test_a_curve_that_is_asked_for_holds_on_any_scale(ratings):
    world = build(**ratings(6, 5, 0), attractiveness="exponential", gain="exponential", floor=0)
    assert np.sort(world.attractiveness) == approx([0, 31 / 63, 1]) and world.gain.max() == 63


@pytest.mark.parametrize("grades", [(0, 1, 2, 3, 30), (0, 1, 1, 9), (0, 1, 2) * 30 + (99, 99), (0, 2, 3, 3, 999)])
def test_an_outlying_grade_is_refused_and_named(ratings, grades):
    with pytest.raises(simclick.InputError, match=rf'item "d\d+" of query "q" has grade {grades[-1]}, .*max_grade'):
        build(**ratings(*grades))


def test_an_outlying_grade_stands_once_the_scale_is_stated(ratings):
    assert np.sort(build(**ratings(0, 2, 3, 30), max_grade=30).attractiveness) == approx([0.1, 0.16, 0.19, 1])


def test_noise_that_a_trained_incumbent_ignores_is_named(tmp_path):
    (path := tmp_path / "labels.txt").write_text("1 qid:1 1:1\n0 qid:1 1:0\n")
    world = {"type": "letor", "path": path, "incumbent_noise": 0}
    assert any("incumbent_noise" in note for note in simclick.check({"world": world}).notes)
    assert not any("incumbent_noise" in n for n in simclick.check({"world": world | {"incumbent_share": None}}).notes)
