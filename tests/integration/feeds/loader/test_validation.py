"""Which files a load rejects, and that a rejected file leaves the stored rows in use."""

import pytest

from support.feed_harness import build_gzip
from support.feed_parsing import BOOK_COLUMNS
from support.servers.file_servers import serve_http

CSV = "sku;title;qty\nA;Effi;10\nB;Irrungen;12\nC;Stechlin;34\n"
EXPECTED_VALUES = {"A": ("Effi", 10), "B": ("Irrungen", 12), "C": ("Stechlin", 34)}
XML = "<shop><item><sku>A</sku><title>Effi</title><qty>1</qty></item></shop>"

INVALID_FILES = {
    "empty": (b"", "the file is empty"),
    "only a header": ("sku;title;qty\n", "the file has no rows with a SKU"),
    "no JSON records": ("[]", "the file has no rows with a SKU"),
    "renamed element": (XML.replace("qty>", "stock>"), "no column 'qty'; its columns are 'sku', 'title'"),
    "truncated XML": (XML[:-3], "XML is cut off or malformed"),
    "truncated gzip": (build_gzip(CSV)[:-9], "cut off or damaged"),
    "error page after rows": ("sku;title;qty\nA;x;1\n<b>Fatal error</b>: memory\n", "error page on line 3"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_invalid_file_leaves_the_previous_rows_in_use(supplier, case):
    content, expected_cause = INVALID_FILES[case]
    supplier.write_config(BOOK_COLUMNS).load_content(CSV)
    message = supplier.load_invalid_content(content)
    assert expected_cause in message
    assert "last valid file remain in use" in message
    assert supplier.get_values_by_sku() == EXPECTED_VALUES


def test_validation_error_is_repeated_until_a_valid_file_is_loaded(supplier):
    assert supplier.load_invalid_content("") in supplier.load_feeds(exit_code=3)
    assert supplier.parse_content("sku;qty\nA;1\n") == {"A": 1}


@pytest.mark.parametrize("content", ["[]", '<shop date="heute">\n</shop>'])
def test_empty_file_of_changes_changes_nothing(supplier, content):
    supplier.write_config(BOOK_COLUMNS, "changes_only = true").load_content(XML)
    assert supplier.parse_content(content) == {"A": ("Effi", 1)}


@pytest.mark.parametrize(
    "content",
    [CSV.strip(), f"{CSV}\x1a", f"{CSV}# 3 Zeilen", "\n" + CSV.replace("qty\n", "qty\n\n;;\n") + "  \n\n;;"],
    ids=["last row", "DOS end-of-file mark", "comment", "blank rows"],
)
def test_complete_file_without_a_final_line_break_is_loaded(supplier, content):
    assert supplier.write_config(BOOK_COLUMNS).parse_content(content) == EXPECTED_VALUES


def test_new_last_sku_without_a_final_line_break_is_not_truncation(supplier):
    supplier.load_content("sku;qty\nA;1\nB;1\nC;1\n")
    assert supplier.parse_content("sku;qty\nB;1\nC;1\nD;1") == dict.fromkeys("BCD", 1)
    assert supplier.parse_content("sku;qty\nB;1\nC;1\nE;1") == dict.fromkeys("BCE", 1)


def test_file_truncated_within_any_row_is_rejected(supplier):
    expected_values = supplier.parse_content(CSV)
    for end in range(CSV.index("B;") + 1, len(CSV) - 1):
        # Truncation between rows gives a valid file with fewer SKUs, which the anomaly threshold handles.
        if "\n" not in CSV[end - 1 : end + 1]:
            assert "cut off" in supplier.load_invalid_content(CSV[:end])
    assert supplier.get_values_by_sku() == expected_values


def test_file_truncated_within_its_last_sku_is_rejected(supplier):
    supplier.load_content("qty;sku\n1;A10\n1;A11\n")
    assert "looks cut off" in supplier.load_invalid_content("qty;sku\n1;A10\n1;A1")


def test_manual_load_skips_the_truncation_check(supplier):
    supplier.load_content(CSV)
    message = supplier.load_invalid_content("sku;title;qty\nA;Effi;1\nStand vom Montag")
    assert "`shelfsync load-feeds --file`" in message
    supplier.harness("load-feeds", "--file", supplier.list_archived_files()[-1])
    assert supplier.get_values_by_sku()["A"] == 1
    assert supplier.parse_content("sku;title;qty\nA;Effi;2\nEnde der Liste")["A"] == 2


def test_wider_rows_are_rejected_only_if_their_values_changed(supplier):
    def build_content(cells):
        return "sku,price,qty,note\n" + "".join(f"A{number},{cells}\n" for number in range(20))

    supplier.write_config({"sku": "sku", "price": "price", "quantity": "qty"})
    expected_values = supplier.parse_content(build_content("10.00,1,"))
    assert "grown from 4 cells to 5" in supplier.load_invalid_content(build_content("10,99,1,"))
    assert supplier.parse_content(build_content("10.00,1,,")) == expected_values


def test_xml_reads_no_external_dtd_or_entity(supplier):
    local_file = supplier.home / "own.txt"
    local_file.write_text("7")
    template = "<a><b><sku>A</sku><qty>{}</qty></b></a>"
    with serve_http(lambda request: request.reply(200, b"7")) as server:
        assert supplier.parse_content(f'<!DOCTYPE a SYSTEM "{server.url}">{template.format(1)}') == {"A": 1}
        for url in (server.url, local_file.as_uri()):
            content = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{url}">]>{template.format("&e;")}'
            assert "malformed" in supplier.load_invalid_content(content)
    assert server.requests == []
