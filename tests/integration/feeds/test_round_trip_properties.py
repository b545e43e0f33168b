"""Property-based tests: any table survives any format, and an incremental load equals a full one."""

import csv
import io
import itertools
import json
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from shelfsync.feeds.formats import decoding
from shelfsync.sandbox.server import Sandbox
from support.feed_harness import FeedHarness, build_gzip, build_workbook, build_zip, write_feed_file
from support.feed_parsing import BOOK_COLUMNS, parse_feed
from support.harness import SyncHarness

SEED = 20240201


def limit_examples(count):
    return settings(max_examples=count, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@pytest.fixture
def create_supplier(harness, tmp_path):
    numbers = itertools.count()
    return lambda: FeedHarness(SyncHarness(tmp_path / str(next(numbers)), harness.sandbox))


# The parser drops leading spaces. No sequence of these characters in Windows-1252 is valid UTF-8.
cells = st.lists(st.sampled_from([*"abZ ,;|\t\"'\\#=\n\rüé€", "\r\n", '""', "x1"]), max_size=8).map(
    lambda pieces: "".join(pieces).replace("é", "éa").lstrip(" ")
)
skus = st.from_regex(r"[A-Z0-9][A-Z0-9ü,;|\"-]{0,5}", fullmatch=True).filter(lambda sku: sku != "SKU")


def build_grid(headers, rows):
    return [headers, *([row[header] for header in headers] for row in rows)]


@st.composite
def tables(draw):
    headers = draw(st.permutations(["sku", "qty", *draw(st.sets(st.sampled_from(["Größe", "a, b", "c;d"])))]))
    strategies = {"qty": st.integers(0, 999).map(str), "sku": skus}
    row = st.fixed_dictionaries({header: strategies.get(header, cells) for header in headers})
    return headers, draw(st.lists(row, min_size=1, max_size=6, unique_by=lambda row: row["sku"]))


@st.composite
def dialects(draw):
    """Draw a function that serializes rows in one dialect, encoding and compression."""
    delimiter = draw(st.sampled_from(",;\t|"))
    line_ending = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    preamble = draw(st.sampled_from([[], [f"sep={delimiter}"], ["Liste, Stand: heute", ""]]))
    trailing_delimiter = draw(st.sampled_from(["", delimiter]))
    file_suffix = draw(st.sampled_from(["", line_ending, line_ending * 2]))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    compress = draw(st.sampled_from([bytes, build_gzip, lambda content: build_zip({"feed.csv": content})]))

    # A code page is detected from real words, as random bytes are letters in several.
    comment = ["#" + " Bücher für Käufer größer schön" * 30] if encoding == "cp1252" else []

    def format_row(row):
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=delimiter, quoting=quoting).writerow(row)
        return buffer.getvalue().removesuffix("\r\n") + trailing_delimiter

    return lambda rows: compress(
        (line_ending.join([*preamble, *map(format_row, rows), *comment]) + file_suffix).encode(encoding)
    )


@seed(SEED)
@limit_examples(120)
@given(tables(), dialects())
def test_any_table_in_any_dialect_round_trips_through_the_parser(table, serialize):
    headers, rows = table
    assert parse_feed(serialize(build_grid(headers, rows))).cells_by_sku == {row["sku"]: row for row in rows}


@seed(SEED)
@limit_examples(20)
@given(tables(), dialects())
def test_any_table_in_any_dialect_round_trips_through_a_load(create_supplier, table, serialize):
    headers, rows = table
    supplier = create_supplier()
    supplier.load_content(serialize(build_grid(headers, rows)))
    assert supplier.get_stored_rows() == {row["sku"]: row for row in rows}


@seed(SEED)
@limit_examples(20)
@given(tables())
def test_any_table_round_trips_through_a_workbook(table):
    # XML normalizes line breaks, and a spreadsheet treats a leading `=` as a formula.
    headers = table[0]
    rows = [{name: cell.replace("\r", "").lstrip("= ") for name, cell in row.items()} for row in table[1]]
    content = build_workbook(Liste=build_grid(headers, rows))
    assert parse_feed(content).cells_by_sku == {row["sku"]: row for row in rows}


# There are few enough records that they recur, and a line's meaning depends on the lines around it.
records = st.builds(
    "{};{};{}{}".format,
    st.sampled_from(["A", "B", "C", "D", ""]),
    st.sampled_from(
        ["x", '"two\nlines"', '"three\n\nlines"', '"a\nB;x;1\nb"', '"stray', '7" x', "x;y", '"c\rr"']
    ),
    st.sampled_from(["1", "2", "2,5", "1.234", ""]),
    st.sampled_from(["\n", "\n", "\r\n", "\r", "\n\n"]),
)


@st.composite
def file_sequences(draw):
    pool = draw(st.lists(records, min_size=4, max_size=10))
    headers = st.sampled_from(["sku;title;qty\n"] * 5 + ["sku;qty;title\n"])
    files = st.tuples(headers, st.lists(st.sampled_from(pool), min_size=3, max_size=14))
    return [header + "".join(rows) for header, rows in draw(st.lists(files, min_size=2, max_size=4))]


def load_and_get_outcome(supplier, content):
    """Return the stored rows, values and SKU count after loading `content`, or the kind of rejection."""
    write_feed_file(supplier.home / "feed.csv", content)
    supplier.fetch_feeds()
    result = supplier.harness("load-feeds", exit_code=None)
    if result.exit_code:
        assert result.exit_code == 3
        return "wider rows" if "the rows have grown" in result.stderr else "invalid"
    rows = supplier.harness.execute_sql(
        "SELECT sku, data, repeats FROM feed_rows WHERE gone_at IS NULL ORDER BY sku"
    )
    return rows, supplier.get_values_by_sku(), supplier.harness.execute_sql("SELECT sku_count FROM feeds")


@seed(SEED)
@limit_examples(50)
@given(file_sequences(), st.sampled_from([48, 64, decoding.BLOCK_BYTES]))
def test_incremental_load_equals_a_full_load(create_supplier, files, block_bytes):
    incremental_supplier = create_supplier().write_config(BOOK_COLUMNS)
    with pytest.MonkeyPatch.context() as patch:
        # Small blocks put block boundaries inside records.
        patch.setattr(decoding, "BLOCK_BYTES", block_bytes)
        load_and_get_outcome(incremental_supplier, files[0])
        for content in files[1:]:
            expected_outcome = load_and_get_outcome(create_supplier().write_config(BOOK_COLUMNS), content)
            # Only a comparison with an earlier file can detect wider rows.
            assert load_and_get_outcome(incremental_supplier, content) in (expected_outcome, "wider rows")


FIELDS = ("sku", "title", "quantity", "price", "description")
words = st.lists(st.sampled_from([*"ab,;|\"'<>&ü€", " ", "\n", "1"]), max_size=6).map(
    lambda pieces: f"x{''.join(pieces)}x"
)
books = st.tuples(
    st.from_regex(r"0?[A-C1-3ü]{1,3}", fullmatch=True),
    words,
    st.integers(0, 1200),
    st.integers(1, 200_000).map(lambda cents: cents / 100),
    words | st.just(""),
)


def serialize_csv(rows):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([FIELDS, *rows])
    return buffer.getvalue()


def serialize_xml(rows):
    root = ElementTree.Element("books")
    for row in rows:
        book = ElementTree.SubElement(root, "book")
        for name, value in zip(FIELDS, row, strict=True):
            ElementTree.SubElement(book, name).text = str(value)
    return ElementTree.tostring(root, "utf-8")


SERIALIZERS = (
    serialize_csv,
    serialize_xml,
    lambda rows: build_workbook(Liste=[FIELDS, *rows]),
    lambda rows: json.dumps({"books": [dict(zip(FIELDS, row, strict=True)) for row in rows]}),
)


@seed(SEED)
@limit_examples(6)
@given(st.lists(books, min_size=3, max_size=12))
def test_same_table_in_any_format_gives_the_same_queue(tmp_path_factory, rows):
    queues = []
    with Sandbox() as sandbox:
        # The shop has the first book, so stock, prices and products all have changes.
        sandbox.shop.add_product(rows[0][0], 9999)
        for serialize in SERIALIZERS:
            harness = SyncHarness(tmp_path_factory.mktemp("home"), sandbox)
            supplier = FeedHarness(harness)
            supplier.write_config({name: name for name in FIELDS}).load_content(serialize(rows))
            for step in ("mark-stock", "mark-prices", "mark-products"):
                harness(step)
            queues.append(
                harness.execute_sql(
                    "SELECT resource_type, sku, desired_value, status FROM queue ORDER BY 1, 2"
                )
            )
    assert queues[0]
    assert queues[1:] == queues[:1] * 3
