"""The saved log: a row for each shown item, streamed to disk."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from simclick.catalog import Catalog
from simclick.core.files import atomic
from simclick.engine.reading import Read
from simclick.log import ClickLog

COLUMNS = pl.Schema(
    {
        "page_id": pl.Int64,
        "session": pl.Int64,
        "user": pl.Int64,
        "segment": pl.String,
        "time": pl.Float64,
        "cycle": pl.Int32,
        "query": pl.String,
        "page_number": pl.Int32,
        "item": pl.String,
        "rank": pl.Int32,
        "click": pl.Int8,
        "ranker_version": pl.Int32,
        "intervention": pl.String,
        "original_rank": pl.Int32,
        "placement_probability": pl.Float64,
        "end_time": pl.Float64,
        "seen": pl.Int8,
    }
)


class LogWriter:
    """Writes rows to parts in a scratch folder, and joins them at the end."""

    def __init__(self, scratch: Path, catalog: Catalog, log: ClickLog, log_seen: bool) -> None:
        self._scratch, self._catalog, self._log = scratch, catalog, log
        self._queries, self._items = pl.Series(catalog.queries), pl.Series(catalog.items)
        self._columns = pl.Schema({name: kind for name, kind in COLUMNS.items() if log_seen or name != "seen"})
        self._parts: list[Path] = []
        self._pages = 0

    def write(self, reads: Sequence[Read]) -> None:
        rows = pl.concat([self._rows(read) for read in reads]).sort("session", "page_number", "rank")
        rows = rows.with_columns(page_id=(pl.col("rank") == 1).cast(pl.Int64).cum_sum() + self._pages)
        self._pages += int((rows["rank"] == 1).sum())
        self._save(rows.select(self._columns.names()).cast(self._columns))

    def _save(self, rows: pl.DataFrame) -> None:
        self._parts.append(self._scratch / f"{len(self._parts)}.parquet")
        with atomic(self._parts[-1]) as partial:
            rows.write_parquet(partial, compression="lz4")

    def finish(self, path: Path) -> None:
        if not self._parts:
            self._save(self._columns.to_frame())
        with atomic(path) as partial:
            pl.scan_parquet(self._parts, glob=False, hive_partitioning=False).sink_parquet(partial)

    def _rows(self, read: Read) -> pl.DataFrame:
        sheet, sessions, catalog = read.sheet, read.sessions, self._catalog
        who, slot = np.nonzero(sheet.pair[read.row] >= 0)
        row = read.row[who]
        pair = sheet.pair[row, slot]
        columns = {
            "session": sessions.id[who] + 1,
            "user": (sessions.user if self._log.users else sessions.id)[who] + 1,
            "time": read.start[who] / 1e6,
            "end_time": read.end[who] / 1e6,
            "query": self._queries.gather(catalog.query[pair]),
            "item": self._items.gather(catalog.item[pair]),
            "rank": slot + 1,
            "click": read.click[slot, who],
            "intervention": pl.Series(self._log.interventions).gather(sheet.intervention[row]),
            "original_rank": sheet.original_rank[row, slot],
            "placement_probability": sheet.placement()[row, slot],
            **({} if read.seen is None else {"seen": read.seen[slot, who]}),
        }
        return pl.DataFrame(columns).with_columns(
            segment=pl.lit(sheet.surface.name),
            cycle=pl.lit(read.cycle),
            page_number=pl.lit(sheet.page_number),
            ranker_version=pl.lit(sheet.version),
        )
