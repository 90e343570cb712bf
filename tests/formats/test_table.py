import csv
import io
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simclick.errors import InputError
from simclick.formats.table_layout import find_header


def table_of(path):
    return find_header(path, lambda names: {"a", "b"} <= set(names))


def rows_of(path):
    table = table_of(path)
    return table.read({name: table.find([name]) for name in "ab"}).rows()


@given(
    rows=st.lists(st.tuples(*[st.text('xé0 ,;|\t"\n#', max_size=6)] * 3), max_size=12),
    separator=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block=st.sampled_from([1, 20, 10_000]),
)
def test_what_the_csv_module_writes_is_read_back_with_its_lines(write, rows, separator, quoting, block):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, quoting=quoting)
    writer.writerow(["b", "id", "a"])
    expected = []
    for b, other, a in [*rows, ("last", "", "row")]:
        if a.strip() or b.strip():
            expected.append((a.strip() or None, b.strip() or None, file.getvalue().count("\n") + 1))
        writer.writerow([b, other + "1", a])
    with patch("simclick.formats.text.BLOCK", block):
        assert rows_of(write(file.getvalue())) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Report, May\n\n,A , B\n0,007,1.10\n,,\n1,no,\n", [("007", "1.10", 4), ("no", None, 6)]),
        ('a,b\n27" screen,1\n24" screen,2\n', [('27" screen', "1", 2), ('24" screen', "2", 3)]),
        ('a\tb\n"new york" hotel\t1\n', [('"new york" hotel', "1", 2)]),
        (
            'a,b\n"x\ny",1\n"a" or "b",2\n"c" d,"3"\ne,4',
            [("x\ny", "1", 2), ('"a" or "b"', "2", 4), ('"c" d', "3", 5), ("e", "4", 6)],
        ),
        ('a,b\n"new york" hotel,"x,y"\n"say ""hi""" ,2\n', [('"new york" hotel', "x,y", 2), ('say "hi"', "2", 3)]),
        ('a, b\n1, "x, y" \n', [("1", "x, y", 2)]),
        ('a,b,"note\n(free text)"\n1,2,3\n', [("1", "2", 3)]),
        ('a,b,"note\n"\n1,2,3\n', [("1", "2", 3)]),
        ("a,b\n1,2\na,b\n3,4", [("1", "2", 2), ("3", "4", 4)]),
        ("a,b\n1\n2,3,,,\n", [("1", None, 2), ("2", "3", 3)]),
        ("sep=:\na:b\n1,5:2\n", [("1,5", "2", 3)]),
        ("From a to b\na;b\n1;2\n", [("1", "2", 3)]),
        ("# b a\n1 \t 2\n# remark\n  3 4\n", [("2", "1", 2), ("4", "3", 4)]),
        ("a,b\nred\N{NO-BREAK SPACE}hat,#1\n", [("red hat", "#1", 2)]),
    ],
)
def test_untidy_tables_keep_their_cells_and_lines(write, text, expected):
    assert rows_of(write(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\nred, big,3\n", ":3: .* more than the 2 cells"),
        ('a,b\n1,2\n"open,3\n4,5\n', ":3: a quoted cell is not closed"),
        ('a,b\n"open,3\n4,5\n"x",6\n7,8\n', ":2: a quoted cell is not closed"),
        ('a,b\n"open,3\n' + "4,5\n" * 1000 + 'x",6\n', ":2: a quoted cell is not closed"),
        ('a,b\n"c" d,"x\ny"\n', ":2: a quoted cell is not closed"),
        ("a,b,A\n1,2,3\n", ':1: 2 columns are called "a"'),
        ("a,b\n\n,\n", ":1: there are no rows"),
        ("a,b" + "," * 20_000 + "\n1,2\n", "over 20,000 columns"),
    ],
    ids=range(8),
)
def test_a_table_that_could_be_misread_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        rows_of(write(text))


def test_a_comma_before_three_digits_is_a_decimal_mark_only_in_a_semicolon_file(write):
    def numbers(text):
        table = table_of(write(text))
        return table.numbers(table.read({"a": 0, "b": 1}), "b").to_list()

    assert numbers("a;b\nx;1,250\nx;\nx;-2e1\n") == [1.25, None, -20]
    assert numbers('a,b\nx,"1,25"\n') == [1.25]
    with pytest.raises(InputError, match=r':2: b "1,250" is ambiguous: it may hold a decimal or a thousands mark'):
        numbers("a\tb\nx\t1,250\n")


def test_batches_come_before_the_rest_of_the_file_is_read(write):
    table = table_of(write(b"a,b\n" + b"1,2\n" * 50_000 + b"\xff"))
    with patch("simclick.formats.text.BLOCK", 100):
        assert next(table.batches({"b": 1})).columns == ["b", "line"]


def test_a_cell_may_be_as_long_as_a_document(write):
    assert rows_of(write(f'a,b,text\n1,2,"{"word " * 100_000}"\n')) == [("1", "2", 2)]
