"""Every public name is explained, with an example that runs."""

import copy
import doctest
import re
from pathlib import Path

import numpy as np
import pytest

import simclick
from docs.reference.api import PUBLIC, markdown
from simclick import plugins

ROOT = Path(__file__).parents[2]


def test_the_reference_has_all_that_the_docs_import():
    text = "\n".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    imports = re.findall(r"(?m)^ *from (simclick[\w.]*) import (.+)", text)
    assert {f"{module}.{name}" for module, names in imports for name in names.split(", ")} - set(PUBLIC) == set()


def test_a_docstrings_sections_become_markdown():
    docstring = (
        "Adds.\n\nArgs:\n    a: One\n        number.\n\nReturns:\n    The sum.\n\nExample:\n    >>> 1 + 1\n    2"
    )
    wanted = "Adds.\n\n**Args:**\n\n- `a`: One\n    number.\n\n**Returns:** The sum.\n\n```pycon\n>>> 1 + 1\n2\n```\n"
    assert markdown(f"\n{docstring}") == wanted


@pytest.mark.slow
@pytest.mark.parametrize("path", PUBLIC)
def test_a_public_name_has_an_example_that_runs(path, tmp_path, monkeypatch):
    assert ">>>" in (PUBLIC[path].__doc__ or ""), "its docstring has no example"
    plugins.registered("ranker")  # Imports the built-in types, so that only what an example registers is forgotten.
    monkeypatch.setattr(plugins, "_registry", copy.deepcopy(plugins._registry))
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    for test in doctest.DocTestFinder().find(PUBLIC[path], path, globs={"simclick": simclick, "np": np}):
        (folder := tmp_path / test.name).mkdir()
        monkeypatch.chdir(folder)
        runner.run(test, out=report.append)
    assert not runner.failures, "".join(report)
