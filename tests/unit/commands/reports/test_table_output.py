import json

import pytest

from shelfsync.commands.reports.table_output import escape_formulas, export_rows


@pytest.mark.parametrize(
    ("cell", "expected_cell"),
    [
        ("=1+1", "'=1+1"),
        ("+49 30", "'+49 30"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("x;=1+1", "x;'=1+1"),
        ("-2.50", "-2.50"),
        ("a=b", "a=b"),
        (-2, -2),
    ],
)
def test_only_formulas_are_escaped(cell, expected_cell):
    assert escape_formulas(cell) == expected_cell


@pytest.mark.parametrize("skus", ["", "A", "AB"])
def test_json_export_is_an_array_of_objects(capsys, skus):
    export_rows("json", ["sku"], [[sku] for sku in skus])
    assert json.loads(capsys.readouterr().out) == [{"sku": sku} for sku in skus]
