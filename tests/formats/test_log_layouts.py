import json

import pytest

from simclick import InputError, read_log
from tests.formats.test_log_tables import pages


def test_a_yandex_click_goes_to_its_sessions_latest_page_with_that_url(write):
    lines = ["1 0 Q 8 0 a b", "2 0 Q 8 3 b a", "1 4 Q 9 0 c a", "1 5 C b", "1 6 C a", "1 7 C a", "2 1 C c", "2 2 C b"]
    data = read_log(write("\n".join(lines).replace(" ", "\t")))
    assert pages(data) == {("8", ("a", "b"), (0, 1)): 1, ("8", ("b", "a"), (1, 0)): 1, ("9", ("c", "a"), (0, 1)): 1}
    assert [note.split(" on ")[0] for note in data.notes[:-1]] == [
        "Left out 1 click",
        "Merged 1 repeated click into the first click.",
    ]


def test_a_faulty_yandex_line_is_named(write):
    with pytest.raises(InputError, match=r':2: "1 5 X b" is neither'):
        read_log(write("1 0 Q 8 0 a b\n1 5 X b\n"))


def test_the_yandex_split_has_its_published_counts(public_data):
    data = read_log(public_data / "yandex/train.tsv", test=public_data / "yandex/test.tsv")
    train = data.log.pages
    assert (train.weight.sum(), data.test.pages.weight.sum(), len(data.catalog.queries)) == (35_064, 21_413, 20)
    assert train.weight[train.click.sum(axis=1) > 1].sum() == 8_938  # Counted in plain Python.
    assert data.notes[0].startswith("Left out 417 clicks")


def query(query_id, hits=None, **rest):
    return {"query_id": query_id, "user_query": "q", "query_response_hit_ids": hits, **rest}


def event(query_id, action, item, ordinal=None, **rest):
    about = {"object": {"object_id": item}, "position": {"ordinal": ordinal}}
    return {"query_id": query_id, "action_name": action, "event_attributes": about, **rest}


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


QUERIES = query("1", ["a", 7]), query("2", application="from 0"), query("3", application="from 1")
EVENTS = (
    event("1", "click", 7),
    event("1", "click", "elsewhere"),
    event("1", "add_to_cart", "a"),
    *(event("2", "impression", item, place) for place, item in enumerate("bc")),
    *(event("3", "impression", item, place) for place, item in enumerate("cb", 1)),
    event("3", "Click", "c"),
    event("lost", "click", "a"),
)


def test_ubi_pages_come_from_hits_or_else_impressions_in_one_file_or_two(write):
    bulk = write(lines(*(part for record in (*EVENTS, *QUERIES) for part in ({"index": {}}, record))))
    wrapped = write(lines(*({"_source": record} for record in QUERIES)))
    for data in (read_log(bulk), read_log(wrapped, events=write(lines(*EVENTS)))):
        assert pages(data) == {("q", ("a", "7"), (0, 1)): 1, ("q", ("b", "c"), (0, 0)): 1, ("q", ("c", "b"), (1, 0)): 1}
        assert {
            "Left out 1 event with no matching query.",
            "Left out 1 click on an item that was not shown.",
            "Left out 1 event of other kinds than impression and click.",
        } <= set(data.notes)


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_an_event_goes_to_the_latest_search_with_its_id_in_any_spelling_of_time(write, unit):
    searches = (
        query("1", ["a", "b"], timestamp="2024-01-01T00:00:00Z"),
        query("1", ["b", "a"], timestamp=1704067260 * unit),
    )
    data = read_log(write(lines(*searches, event("1", "click", "a", timestamp="2024-01-01T01:00:30+01:00"))))
    assert pages(data) == {("q", ("a", "b"), (1, 0)): 1, ("q", ("b", "a"), (0, 0)): 1}
    assert data.log.now.total_seconds() == 120


@pytest.mark.parametrize(
    ("records", "message"),
    [(QUERIES, "no events"), (EVENTS, "no queries"), ((*QUERIES, EVENTS[-1]), "none of the 1 events has the query_id")],
)
def test_ubi_in_which_nothing_matches_is_refused(write, records, message):
    with pytest.raises(InputError, match=message):
        read_log(write(lines(*records)))


def test_the_public_ubi_file_accounts_for_its_unmatched_events(public_data):
    notes = read_log(public_data / "ubi/ubi_queries_events.ndjson").notes
    assert "Left out 98 events with no matching query." in notes
    assert "Built 200 pages from impression events, for want of a hit list." in notes
