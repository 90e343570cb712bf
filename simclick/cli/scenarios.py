"""The commands that help to write a scenario: ``check``, ``list``, ``init`` and ``schema``."""

import json

import simclick
from simclick.cli.common import Changes, Plugins, Source, app, print_file


@app.command
def check(scenario: Source, /, *, changes: Changes = None, plugins: Plugins = None) -> None:
    """Check a scenario and its data files without running it."""
    from simclick.results.display import printable_lines

    plan = simclick.check(scenario, overrides=changes or (), plugins=plugins or ())
    print(printable_lines(str(plan)))


@app.command(name="list")
def list_types(*, plugins: Plugins = None) -> None:
    """List the bundled scenarios, and every type that a scenario can name."""
    from simclick.scenario.help import listing

    simclick.load_plugins(plugins)
    print(listing())


@app.command
def init() -> None:
    """Print a commented scenario to start from: simclick init > mine.yaml"""
    from simclick.scenario.help import starter

    print_file(starter())


@app.command
def schema(*, plugins: Plugins = None) -> None:
    """Print the JSON Schema of a scenario, for editors."""
    from simclick.scenario.json_schema import json_schema

    simclick.load_plugins(plugins)
    print(json.dumps(json_schema(), indent=1))
