"""The ``index:value`` part of LETOR rows, parsed a block at a time and joined into one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from simclick.core.arrays import Floats, Ints
from simclick.errors import InputError
from simclick.formats.labels import counted
from simclick.formats.text import quote

MAX_FEATURES = 10_000
"""Distinct indices. MSLR has 136."""
MAX_VALUES = 2_000_000_000
"""Rows times features: 8 GB. MSLR-WEB30K has a quarter of that."""


@dataclass
class FeatureBlocks:
    """The features of one file so far."""

    path: Path
    rows: int = 0
    indices: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Every index seen, in rising order."""
    _blocks: list[tuple[int, Ints, Floats]] = field(default_factory=list)
    """Each block's first row, its indices, and its values [rows, indices]."""

    def add(self, lines: Sequence[int], texts: list[str]) -> None:
        """Parse the next rows. Each text is ``index:value`` pairs between single spaces, or empty."""
        start, self.rows = self.rows, self.rows + len(texts)
        if not any(texts):
            return
        row = np.repeat(np.arange(len(texts)), [text.count(" ") + bool(text) for text in texts])
        joined = " ".join(filter(None, texts))
        # With the space as its line end, the block is a CSV file of two columns.
        pairs = pl.read_csv(
            f"index:value {joined} ".encode(),
            separator=":",
            eol_char=" ",
            quote_char=None,
            schema={"index": pl.Int64, "value": pl.Float32},
            ignore_errors=True,
            truncate_ragged_lines=True,
        )
        bad = ((pairs["index"] < 0) | pairs["value"].is_null()).fill_null(True) | pairs["index"].is_null()
        if bad.any() or joined.count(":") != len(row):
            at, word = next((at, word) for at, word in enumerate(joined.split(" ")) if word.count(":") != 1 or bad[at])
            raise InputError(
                f"{self.path}:{lines[row[at]]}: {quote(word)} is not a feature; write index:value, "
                'such as 3:0.25, and put "#" before a comment'
            )

        index, indices = pairs["index"].to_numpy(), pairs["index"].unique().sort().to_numpy()
        self.indices = np.union1d(self.indices, indices)
        check_size(f"{self.path}:{lines[-1]}", self.rows, len(self.indices))
        cell = row * len(indices) + np.searchsorted(indices, index)
        if (np.diff(cell) <= 0).any():  # Indices that rise along each row cannot repeat.
            order = np.argsort(cell, kind="stable")
            if len(repeats := order[1:][np.diff(cell[order]) == 0]):
                raise InputError(
                    f"{self.path}:{lines[row[repeats[0]]]}: feature {index[repeats[0]]} is given twice; keep one value"
                )
        values = np.zeros(len(texts) * len(indices), np.float32)
        values[cell] = pairs["value"].to_numpy()
        self._blocks.append((start, indices, values.reshape(len(texts), -1)))

    def take_matrix(self, indices: Ints) -> tuple[Floats | None, list[str]]:
        """Move the blocks into a finite [rows, indices] matrix, with notes on the values replaced."""
        if not self._blocks:
            return None, []
        matrix = np.zeros((self.rows, len(indices)), np.float32)
        faulty = np.zeros(len(indices), bool)
        while self._blocks:
            start, own, values = self._blocks.pop()
            columns = np.searchsorted(indices, own)
            matrix[start : start + len(values), columns] = values
            faulty[columns] |= ~np.isfinite(values).all(axis=0)

        missing = infinite = 0
        for at in np.flatnonzero(faulty):
            column = matrix[:, at]
            missing += int(np.isnan(column).sum())
            infinite += int(np.isinf(column).sum())
            finite = column[np.isfinite(column)]
            low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
            matrix[:, at] = np.nan_to_num(column, nan=0, neginf=low, posinf=high)
        changes = [
            (missing, "Read {} of NaN as 0, like an absent one."),
            (infinite, "Read {} beyond 3.4e38 in size as the feature's highest or lowest finite value."),
        ]
        return matrix, [text.format(counted(count, "feature value")) for count, text in changes if count]


def check_size(place: str, rows: int, features: int) -> None:
    """Refuse a matrix past the limits before it is made."""
    if features > MAX_FEATURES:
        raise InputError(f"{place}: {features:,} distinct features are over the limit of {MAX_FEATURES:,}; keep fewer")
    if rows * features > MAX_VALUES:
        raise InputError(
            f"{place}: {rows:,} rows of {features:,} features are over the limit of {MAX_VALUES:,} values; "
            "keep fewer queries or features"
        )
