"""User Behavior Insights: query records and event records, as JSON Lines."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

import polars as pl

from simclick.errors import InputError
from simclick.formats.logs.shown import FEED, ReadingNotes, ShownItems
from simclick.formats.records import json_objects, text_frame
from simclick.formats.table import LINE, plain_name, trimmed

CLICKS = ("click", "itemclick", "clickthrough", "productclick", "resultclick")
IMPRESSIONS = ("impression",)
"""Values of ``action_name``, as plain names."""

_NO_APPLICATION = "(none)"
_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("query", "item", "user", "segment"), pl.String()),
        "page_id": pl.UInt64(),
        "rank": pl.Int32(),
        "click": pl.Int32(),
        "time": pl.Float64(),
        LINE: pl.UInt32(),
    }
)


class _Event(NamedTuple):
    query_id: str
    time: float
    action: str
    item: str
    ordinal: int | None


@dataclass
class _Search:
    line: int
    time: float
    query: str
    user: str | None
    application: str
    hits: list[str]
    events: list[_Event] = field(default_factory=list)


def is_ubi(path: Path) -> bool:
    records = [_body(record) for _, record in islice(json_objects(path), 20)]
    marks = {"query_response_hit_ids", "query_attributes", "event_attributes"}
    bare_query = {"user_query", "query_id", "client_id", "timestamp", "application"}
    return any(marks & set(each) or ("user_query" in each and set(each) <= bare_query) for each in records)


def read_ubi(paths: Sequence[Path]) -> ShownItems:
    """A page is a query's hit list or, where it has none, its impression events. Applications are segments."""
    account = ReadingNotes()
    searches, events = _records(paths, account)
    if not searches:
        raise InputError(f"{paths[0]}: there are UBI events but no queries; give the queries' file, with --events")
    if not events:
        raise InputError(f"{paths[0]}: there are UBI queries but no events; name the events' file with --events")
    if not any(event.query_id in searches for event in events):
        raise InputError(
            f"{paths[-1]}: none of the {len(events):,} events has the query_id of a query in {paths[0].name}; "
            "export both for the same application and period"
        )
    _attach(searches, events, account)
    every = [search for same_id in searches.values() for search in same_id]
    shown = ShownItems.gather(str(paths[0]), _batches(paths[0], every, account), account)
    if shown.rows["time"].is_null().all():
        shown.rows = shown.rows.drop("time")
    return shown


def _body(record: dict[str, Any]) -> dict[str, Any]:
    """A search engine's export wraps each record."""
    return _object(record, "_source") or record


def _object(record: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := record.get(key), dict) else {}


def _text(value: object) -> str:
    return intern(value.strip()) if isinstance(value, str) else ""


def _seconds(value: object) -> float:
    """An ISO or epoch time. An unreadable one comes before all others."""
    try:
        number = float(_text(value))
        return number / 1000 if number > 1e11 else number
    except ValueError:
        try:
            time = datetime.fromisoformat(_text(value))
        except ValueError:
            return 0.0
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _records(paths: Sequence[Path], account: ReadingNotes) -> tuple[dict[str, list[_Search]], list[_Event]]:
    searches: dict[str, list[_Search]] = defaultdict(list)
    events = []
    for path in paths:
        for line, wrapped in json_objects(path):
            record = _body(wrapped)
            query_id, time = _text(record.get("query_id")), _seconds(record.get("timestamp"))
            if "action_name" in record:
                about = _object(record, "event_attributes")
                item = _text(_object(about, "object").get("object_id"))
                ordinal = _text(_object(about, "position").get("ordinal")).removesuffix(".0")
                place = int(ordinal) if ordinal.isdecimal() and len(ordinal) < 10 else None
                events.append(_Event(query_id, time, plain_name(_text(record["action_name"])), item, place))
            elif query_id:
                hits = record.get("query_response_hit_ids") or record.get("query_response_object_ids") or []
                if not isinstance(hits, list) or not all(names := [_text(hit) for hit in hits]):
                    raise InputError(f'{path}:{line}: the hit ids are not a list of ids; write ["a", "b"]')
                query, user = _text(record.get("user_query")) or FEED, _text(record.get("client_id")) or None
                application = _text(record.get("application")) or _NO_APPLICATION
                searches[query_id].append(_Search(line, time, query, user, application, names))
            elif set(record) not in ({"index"}, {"create"}):  # The action lines of a bulk file.
                account.count("Left out {} with neither a query_id nor an action_name.", "record", 1)
    return dict(searches), events


def _attach(searches: dict[str, list[_Search]], events: list[_Event], account: ReadingNotes) -> None:
    """Give each event to its search. Of searches that share an id, that is the latest one before it."""
    for query_id, same_id in searches.items():
        # A page's side requests, for facets say, carry its id and return no hits.
        kept = [search for search in same_id if search.hits] or same_id[:1]
        distinct = {(search.time, search.query, *search.hits): search for search in kept}
        searches[query_id] = sorted(distinct.values(), key=lambda search: search.time)
        sentence = "Merged {} into another with the same query_id, as having no hits or being the same."
        account.count(sentence, "query record", len(same_id) - len(distinct))
    for event in events:
        if event.query_id not in searches:
            account.count("Left out {} with no matching query.", "event", 1)
        elif event.action not in (*CLICKS, *IMPRESSIONS):
            account.count("Left out {} of other kinds than impression and click.", "event", 1)
        elif not event.item:
            account.count("Left out {} with no object_id.", "event", 1)
        else:
            same_id = searches[event.query_id]
            same_id[max(0, bisect_right(same_id, event.time, key=lambda search: search.time) - 1)].events.append(event)


def _batches(path: Path, searches: list[_Search], account: ReadingNotes) -> Iterator[pl.DataFrame]:
    impressions = ((s.application, e.ordinal) for s in searches for e in s.events if e.action in IMPRESSIONS)
    from_zero = {application for application, ordinal in impressions if ordinal == 0}
    if from_zero:
        account.remarks.append(f"Ordinals count from 0 in {', '.join(sorted(from_zero))}; ranks are reported from 1.")
    rows: list[list[Any]] = []
    for number, search in enumerate(searches):
        page = _page(search, search.application in from_zero, account)
        clicks = [event.item for event in search.events if event.action in CLICKS]
        shown = set(page.values())
        landed = [item for item in clicks if item in shown]
        account.count("Left out {} on an item that was not shown.", "click", len(clicks) - len(landed))
        account.count("Merged {} into the first click.", "repeated click", len(landed) - len(clicked := set(landed)))
        for rank, item in sorted(page.items()):
            row = [search.query, item, search.user, search.application, number, rank, int(item in clicked)]
            rows.append([*row, search.time or None, search.line])
            clicked.discard(item)
        if len(rows) > 50_000:
            yield trimmed(text_frame(path, rows, _SCHEMA))
            rows = []
    yield trimmed(text_frame(path, rows, _SCHEMA))


def _page(search: _Search, from_zero: bool, account: ReadingNotes) -> dict[int, str]:
    """The item at each rank."""
    seen = [event for event in search.events if event.action in IMPRESSIONS]
    if search.hits:
        account.count("Did not need {}, whose query has a hit list.", "impression event", len(seen))
        return dict(enumerate(search.hits, 1))
    placed = [(event.ordinal + from_zero, event.item) for event in seen if event.ordinal is not None]
    account.count("Left out {} with no ordinal.", "impression event", len(seen) - len(placed))
    if not placed:
        account.count("Left out {} with neither hits nor impression events.", "query record", 1)
    elif len(dict(placed)) < len(set(placed)):
        account.count("Left out {} of pages that have two items at one rank.", "impression event", len(placed))
        return {}
    else:
        account.count("Built {} from impression events, for want of a hit list.", "page", 1)
    account.count("Merged {} into the first.", "repeated impression event", len(placed) - len(set(placed)))
    return dict(placed)
