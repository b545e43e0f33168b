"""Prints rows as a table, as CSV or as JSON."""

import csv
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click
from msgspec import json

from shelfsync.commands.entry_point import Script
from shelfsync.core.output import get_raw_stream
from shelfsync.store.run_log import sanitize_line

DEFAULT_ROW_LIMIT = 50
# The table's width when the output is not a terminal, so that no row is wrapped.
UNLIMITED_WIDTH = 100_000
_COLUMN_STYLES = {
    "sku": "bold",
    "old": "red",
    "new": "green",
    "change": "cyan",
    "reason": "yellow",
    "time": "dim",
}
# A position at which a spreadsheet would start a formula: the start of the cell, or after a character that
# another locale uses as the separator.
_FORMULA_START_PATTERN = re.compile(r'(^|[;\t\r\n])(?=(?:[^\S\t\r\n]|")*+[=+\-@＝＋－＠])')
_NUMBER_PATTERN = re.compile(r"-?\d+(\.\d+)?")

TableRows = Iterable[Sequence[Any]]


def add_output_options(script: Script) -> Script:
    """Add the options that set the parameters `output_format` ("json", "csv" or None) and `limit`."""
    options: tuple[Callable[[Script], Script], ...] = (
        click.option(
            "--json", "output_format", flag_value="json", help="Print all rows for a program to read."
        ),
        click.option("--csv", "output_format", flag_value="csv", help="Print all rows for a spreadsheet."),
        click.option(
            "--limit", type=click.IntRange(1, 2**62), help=f"Rows to print. A table has {DEFAULT_ROW_LIMIT}."
        ),
    )
    for option in options:
        script = option(script)
    return script


def export_rows(output_format: str, columns: Sequence[str], rows: TableRows) -> None:
    """Stream `rows` to standard output as "csv" or as a "json" array of objects."""
    if output_format == "csv":
        # Excel reads a file as UTF-8 only if it has a byte order mark.
        sys.stdout.write("\ufeff")
        writer = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL)
        writer.writerow(columns)
        writer.writerows(map(escape_formulas, row) for row in rows)
        return
    sys.stdout.write("[")
    separator = "\n"
    for row in rows:
        sys.stdout.write(separator + json.encode(dict(zip(columns, row, strict=True))).decode())
        separator = ",\n"
    sys.stdout.write("\n]\n")


def escape_formulas(cell: object) -> object:
    """Return `cell` with an apostrophe before anything that a spreadsheet would evaluate as a formula."""
    if isinstance(cell, str) and not _NUMBER_PATTERN.fullmatch(cell):
        return _FORMULA_START_PATTERN.sub(r"\1'", cell)
    return cell


def print_table(columns: Sequence[str], rows: TableRows) -> None:
    """Print `rows` as an aligned table, with control characters escaped."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold underline")
    for column in columns:
        heading = "SKU" if column == "sku" else column.replace("_", " ").capitalize()
        table.add_column(
            heading, style=_COLUMN_STYLES.get(column), overflow="fold", no_wrap=column in ("sku", "time")
        )
    for row in rows:
        # `Text` keeps rich from parsing [brackets] in supplier text as markup.
        table.add_row(*(Text(sanitize_line("" if cell is None else str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else UNLIMITED_WIDTH)
    with console.capture() as capture:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()), get_raw_stream(sys.stdout))


def print_truncation_notice(displayed_count: int, total_count: int, item_label: str) -> None:
    """Print how to get the remaining rows, if a table omits any."""
    if displayed_count < total_count:
        click.echo(
            f"{displayed_count:,} of {total_count:,} {item_label}: "
            "use --csv or --json for all, or --limit for more."
        )
