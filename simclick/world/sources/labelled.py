"""Worlds read from files of relevance labels."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal
from weakref import WeakValueDictionary

import numpy as np
from pydantic import BeforeValidator, Field, WithJsonSchema

from simclick.catalog import Catalog
from simclick.core.arrays import Floats
from simclick.core.files import fingerprint
from simclick.core.randomness import RandomKey
from simclick.core.settings import InputFile, Probability, one_or_many
from simclick.errors import InputError
from simclick.formats.judgments import read_judgments
from simclick.formats.labels import Labels
from simclick.formats.letor import letor_files, read_letor
from simclick.formats.text import quote
from simclick.plugins import register
from simclick.world.sources.base import Draft
from simclick.world.sources.graded import SHORT_SCALE, GradedSource

InputFiles = Annotated[
    tuple[InputFile, ...],
    BeforeValidator(one_or_many),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]


class _LabelList(list[Labels]):
    """A list that can be referred to weakly."""


_in_use: WeakValueDictionary[Hashable, _LabelList] = WeakValueDictionary()


def _shared(files: Sequence[Path], read: Callable[[], list[Labels]]) -> list[Labels]:
    """Labels are read and held once, however many points of a sweep use them."""
    key = read.__qualname__, *((file, fingerprint(file)) for file in files)
    if (parts := _in_use.get(key)) is None:
        parts = _in_use[key] = _LabelList(read())
    return parts


class LabelledSource(GradedSource):
    def from_labels(self, train: Sequence[Labels], test: Sequence[Labels], random_key: RandomKey) -> Draft:
        parts = [*train, *test]
        query = [name for part in parts for name in part.query]
        catalog, source = Catalog.from_names(query, [name for part in parts for name in part.item], random_key)
        grade = np.concatenate([part.grade for part in parts]).astype(float)[source]
        if features := [part.features for part in parts if part.features is not None]:
            catalog = replace(catalog, features=(features[0] if len(parts) == 1 else np.vstack(features))[source])
        tested = {name for part in test for name in part.query}
        held_out = self.hold_out(catalog, random_key) | np.array([name in tested for name in catalog.queries])
        if self.max_grade is None and not isinstance(self.attractiveness, tuple):
            _refuse_outliers(catalog, grade)
        attractiveness, gain = self.from_grades(grade)
        notes = [note for part in parts for note in part.notes]
        if (top := self.max_grade or grade.max()) > SHORT_SCALE and self.attractiveness is None:
            notes.append(f"grades run to {top:g}, so attractiveness is linear in the grade")
        if empty := len(catalog.queries) - len(np.unique(catalog.query[grade > 0])):
            notes.append(f"{empty} of {len(catalog.queries)} queries have nothing relevant; nDCG leaves them out")
        catalog = self.with_incumbent(catalog, grade, held_out, random_key)
        return Draft(catalog, attractiveness, gain=gain, held_out=held_out, notes=tuple(notes))


def _refuse_outliers(catalog: Catalog, grade: Floats) -> None:
    """The highest grade sets the scale, so a slip or a code such as 99 would push every other pair to the floor."""
    levels, counts = np.unique(grade[grade > 0], return_counts=True)
    above = counts.sum() - np.cumsum(counts)[:-1]
    few = (above <= 0.05 * counts.sum()) | ((above == 1) & ((levels[:-1] <= SHORT_SCALE) | (counts.sum() > 5)))
    if (apart := few & (levels[1:] > np.maximum(2 * levels[:-1], SHORT_SCALE))).any():
        rest, pair = levels[apart.argmax()], grade.argmax()
        raise InputError(
            f"item {quote(catalog.items[catalog.item[pair]])} of query {quote(catalog.queries[catalog.query[pair]])} "
            f"has grade {grade[pair]:g}, but all pairs except {above[apart.argmax()]} have {rest:g} or less; "
            "mend the grade, or set max_grade in the world if the scale does run so high"
        )


@register
class Letor(LabelledSource):
    """Graded labels with features, from LETOR, SVMlight, RankLib or LightGBM files."""

    type: Literal["letor"] = "letor"
    path: Annotated[InputFiles, Field(min_length=1)]
    """The file, or a list of files, whose queries get traffic."""
    test_path: InputFiles = ()
    """The file, or a list of files, of held-out queries."""
    incumbent_share: Probability | None = 0.01
    """The incumbent is a linear model of the features, trained on this share of the queries' labels."""

    @cached_property
    def labels(self) -> list[Labels]:
        return _shared(self.files(), self._read)

    def _read(self) -> list[Labels]:
        paths = [*self.path, *self.test_path]
        parts = read_letor(paths)
        first_seen: dict[str, Path] = {}
        for path, part in zip(paths, parts, strict=True):
            queries = dict.fromkeys(part.query, path)
            if twice := next((query for query in queries if query in first_seen), None):
                raise InputError(f'{path}: query "{twice}" is in {first_seen[twice]} too; give each to one file')
            first_seen |= queries
        return parts

    def files(self) -> list[Path]:
        return [file for path in (*self.path, *self.test_path) for file in letor_files(path)]

    def draft(self, random_key: RandomKey) -> Draft:
        return self.from_labels(self.labels[: len(self.path)], self.labels[len(self.path) :], random_key)


@register
class Judgments(LabelledSource):
    """Graded labels without features, from TREC qrels or a table of query, item and grade."""

    type: Literal["judgments"] = "judgments"
    path: InputFile
    """The file. If the incumbent is a `run_file`, its unjudged items join with grade 0, as in trec_eval."""

    @cached_property
    def labels(self) -> list[Labels]:
        return _shared([self.path], lambda: [read_judgments(self.path)])

    def draft(self, random_key: RandomKey) -> Draft:
        parts, labels = [*self.labels], self.labels[0]
        if self.incumbent is not None:
            judged, queries = set(zip(labels.query, labels.item, strict=True)), set(labels.query)
            listed = [(q, item) for q, items in self.incumbent.listed().items() if q in queries for item in items]
            if extra := [pair for pair in listed if pair not in judged]:
                if len(extra) == len(listed):
                    raise InputError(f"{self.path}: none of the items in the incumbent's run is judged here")
                note = f"{len(extra)} unjudged items of the incumbent's run have grade 0"
                query, item = map(list, zip(*extra, strict=True))
                parts.append(Labels(query, item, np.zeros(len(extra)), None, (note,)))
        return self.from_labels(parts, [], random_key)
