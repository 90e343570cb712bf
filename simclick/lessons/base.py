"""What a lesson is, and the laboratory in which it runs its scenarios."""

from abc import abstractmethod
from typing import ClassVar

import polars as pl

from simclick import api
from simclick.report.figures import Chart
from simclick.results import Results
from simclick.results.display import PrintedTable


class Lab:
    """Runs each bundled scenario once, however many lessons read it."""

    def __init__(self) -> None:
        self.runs: dict[str, Results] = {}

    def run(self, scenario: str, *changes: str) -> Results:
        """``changes`` are as for ``--set``."""
        if scenario not in self.runs:
            self.runs[scenario] = api.run(scenario, overrides=changes)
        return self.runs[scenario]

    def log(self, scenario: str) -> pl.DataFrame:
        """The saved log of a scenario with one arm and one replicate."""
        folder = self.run(scenario).folder
        assert folder is not None
        return pl.read_parquet(next((folder / "logs").glob("*.parquet")).read_bytes())


class Lesson(Chart[Lab]):
    """A figure and its paragraph. Its ``name`` is its number and a word or two, such as ``1-position-bias``."""

    heading: ClassVar[str]

    @property
    def lab(self) -> Lab:
        return self.results

    @abstractmethod
    def paragraph(self) -> str:
        """What the figure teaches. Every number in it comes from the run."""

    def digest(self) -> pl.DataFrame:
        """The table for the report, where the figure's own is too large to read."""
        return self.data

    def tables(self) -> list[PrintedTable]:
        def cell(value: object) -> str:
            return "" if value is None else f"{value:,.3f}" if isinstance(value, float) else str(value)

        digest = self.digest()
        shown = pl.DataFrame({column.name.replace("_", " "): list(map(cell, column)) for column in digest})
        return [PrintedTable(self.heading, digest, shown)]

    @property
    def caption(self) -> str:
        return self.paragraph()
