"""Parsing of delimited text, in the dialects and with the defects that real exports have."""

import pytest

from shelfsync.feeds.formats.delimited import STRAY_QUOTE_WARNING
from support.feed_parsing import BOOK_COLUMNS, get_parse_error, parse_feed, parse_values

HEADER = "sku;title;qty\n"
ROWS = "0017;Effi Briest;1\n17;Der Prozess;2\n"
EXPECTED_VALUES = {"0017": ("Effi Briest", 1), "17": ("Der Prozess", 2)}
CONTENT_BY_DIALECT = {
    "title lines": f"Lagerliste, Stand 1.2.2024\nsku\n\n{HEADER}{ROWS}",
    "title as wide as the table": f"Lagerliste;;\n;;\n{HEADER}{ROWS}",
    "sep directive": f"sep=;\n{HEADER}{ROWS}",
    "trailing delimiters": (HEADER + ROWS).replace("\n", ";;\n"),
    "trailing delimiters except in the header": HEADER + ROWS.replace("\n", ";\n"),
    "headers in another case": f" SKU ;Title\xa0; QTY\n{ROWS}",
    "blank and duplicate headers": ";sku;x;title;x;qty\n1;0017;;Effi Briest;;1\n2;17;;Der Prozess;;2\n",
    "CR line endings": (HEADER + ROWS).replace("\n", "\r"),
    "mixed line endings": HEADER + "0017;Effi Briest;1\r\r\n17;Der Prozess;2\r",
    "whitespace": HEADER + ' 0017 ; "Effi Briest" ; 1\n\xa017\u200b;Der Prozess  ;2 \n',
    "NUL padding": HEADER + "0017\0\0;Effi Briest\0;1\0\n17;Der Prozess;2\n",
    "Excel text guards": HEADER + "'0017;Effi Briest;'1\n=\"17\";Der Prozess;2\n",
    "repeated header": f"{HEADER}0017;Effi Briest;1\n{HEADER}17;Der Prozess;2\n",
    "totals row": f"{HEADER}{ROWS}Summe;;3\n",
    "row without a SKU": f"{HEADER};Irrungen;9\n{ROWS}",
}


@pytest.mark.parametrize("dialect", CONTENT_BY_DIALECT)
def test_dialect_parses_like_the_clean_file(dialect):
    assert parse_values(CONTENT_BY_DIALECT[dialect], BOOK_COLUMNS) == EXPECTED_VALUES


@pytest.mark.parametrize(
    ("preamble", "settings"), [("", {}), ("\ufeffsep=;\n", {}), (HEADER, {"header": True})]
)
def test_columns_can_be_mapped_by_number(preamble, settings):
    assert parse_values(preamble + ROWS, {"sku": 1, "title": 2, "quantity": 3}, **settings) == EXPECTED_VALUES


def test_decimal_commas_are_not_detected_as_delimiters():
    assert parse_values("A;8,00;1,50\nB;2,00;3,50\n", {"sku": 1, "quantity": 2}) == {"A": 8, "B": 2}


def test_duplicate_header_must_be_mapped_by_number():
    content = "sku\tunbenutzt\tqty\tunbenutzt\t\nA\t7\t1\t8\t\n"
    assert parse_values(content) == {"A": 1}
    message = get_parse_error(content, {"sku": "sku", "quantity": "unbenutzt"})
    assert "columns 2 and 4 are all called 'unbenutzt': map the one you mean by its number" in message
    assert parse_values(content, {"sku": "sku", "quantity": 4}) == {"A": 8}


@pytest.mark.parametrize(
    ("rows", "expected_quantities"),
    [
        ('A;"Titel;1\nB;x;2\nC;x;3\n', [1, 2, 3]),
        ('A;"Titel;1\nB;x;2\nC;"Zitat";3\n', [1, 2, 3]),
        ('A;"Titel;1\nB;x;2\nC;x;3"\n', [1, 2, "unreadable"]),
        ('A;"Titel;\nB;x;2\nC;x;3\n', [None, 2, 3]),
        ('A;"Er" kam;1\nB;x;2\nC;x;3\n', [1, 2, 3]),
        ('"A";"Single 7"";"1"\n"B";"x";"2"\n"C";"x";"3"\n', [1, 2, 3]),
        ('"A;Titel;1\nB;x;2\nC;x;3\n', [1, 2, 3]),
    ],
)
def test_stray_quote_does_not_consume_later_rows(rows, expected_quantities):
    records, _, values = parse_feed(HEADER + rows)
    quantities = [value.partition(":")[0] if isinstance(value, str) else value for value in values.values()]
    assert quantities == expected_quantities
    assert list(values) == ["A", "B", "C"]
    assert (records[0].line_number, records[0].warning_message) == (2, STRAY_QUOTE_WARNING)


def test_stray_quote_in_a_ragged_file_affects_only_its_row():
    values = parse_values('sku;title;qty;note\nA;"Titel;1\nB;x;2\nC;7" Single;3\nD;x;4\nE;x;5\nF;x;6;neu\n')
    assert "quote that is not closed" in values.pop("A")
    assert values == {"B": 2, "C": 3, "D": 4, "E": 5, "F": 6}


def test_stray_quote_several_blocks_before_the_end_does_not_consume_later_rows():
    rows = "".join(f"{number};{'x' * 3000};2\n" for number in range(800))
    expected_values = {"A": 1} | {str(number): 2 for number in range(800)}
    assert parse_values(f'{HEADER}A;"Titel;1\n{rows}') == expected_values


@pytest.mark.parametrize("last_cell", ['"Stech', '"Stech\nlin'])
def test_file_that_ends_inside_quotes_is_rejected(last_cell):
    assert "the quote that opens on line 3 is never closed" in get_parse_error(
        f"sku;qty;t\nA;1;x\nB;2;{last_cell}"
    )


@pytest.mark.parametrize("title", ["Zwei\nB;x;99;1,00\nZeilen", "Zwei;1;2,00\nB;x;99;1,00\nC;Zeilen"])
def test_quoted_text_in_a_well_formed_file_never_becomes_a_row(title):
    assert parse_values(f'sku;title;qty;price\nA;"{title}";1;2,00\n', BOOK_COLUMNS) == {"A": (title, 1)}


@pytest.mark.parametrize(
    ("content", "description"),
    [
        ('sku,text\nA,"Ein Roman\nüber Liebe, Tod"\n', "Ein Roman\nüber Liebe, Tod"),
        ('sku,qty,text\nA,1,"Maße:\r\nHöhe, 20 cm, gebunden"\n', "Maße:\nHöhe, 20 cm, gebunden"),
        ('sku,a,qty,text,b\nA,"x\n, y, z",1,"Ein\nRoman",\n', "Ein\nRoman"),
        ('sku,qty,text,a,b\nA,1,"Reclam\nStuttgart, 1984",,\n,,\n,x\n\n', "Reclam\nStuttgart, 1984"),
        ('sku,text,qty\nA,"Klein, fein\nund ""neu"", gut",1\n', 'Klein, fein\nund "neu", gut'),
    ],
)
def test_multi_line_cell_is_not_split_into_rows(content, description):
    has_quantity = "qty" in content
    columns = {"sku": "sku", "description": "text"} | ({"quantity": "qty"} if has_quantity else {})
    assert parse_values(content, columns) == {"A": (description, 1) if has_quantity else description}


def test_backslash_escapes_need_the_backslash_quotes_setting():
    content = 'sku,title,qty\nA,"Monitor 24\\" matt",1\nB,"Felge 17\\", C:\\\\",2\n'
    assert "set backslash_quotes = true" in parse_values(content, BOOK_COLUMNS)["B"][1]
    values = parse_values(content, BOOK_COLUMNS, backslash_quotes=True)
    assert values == {"A": ('Monitor 24" matt', 1), "B": ('Felge 17", C:\\', 2)}


def test_delimiter_can_be_a_multi_byte_character():
    assert parse_values('sku§title§qty\nA§"§ 5 BGB"§1\n', BOOK_COLUMNS, delimiter="§") == {
        "A": ("§ 5 BGB", 1)
    }
