"""Transforms, map files and the wildcards of row filters."""

import msgspec
import pytest

from shelfsync.config.transforms import read_map_file
from shelfsync.core.errors import ConfigError
from shelfsync.feeds.loader.filters import iter_row_filters
from support.in_memory_feeds import build_feed, build_rows

CDN_TEMPLATE = {"template": "https://cdn.example/{value}"}


@pytest.mark.parametrize(
    ("field", "steps", "cell", "expected"),
    [
        ("vendor", [{"map": {"NVY": "Navy"}}], " nvy ", "Navy"),
        ("vendor", [{"map": {"NVY": "Navy"}}], "Red", "Red"),
        ("vendor", [{"map": {"M": "Medium", "m": "metre"}}], "m", "metre"),
        ("vendor", [{"map": {"": "Unknown"}}], "", "Unknown"),
        ("vendor", [{"map": {"a": "b"}}, {"template": "{value}-{value}"}, {"map": {"b-b": "c"}}], "a", "c"),
        ("title", [{"replace": [" - .*$", ""]}], "Shirt - Navy - M", "Shirt"),
        ("title", [{"replace": [r"(.*), (Der)$", r"\2 \1"]}], "Prozess, Der", "Der Prozess"),
        ("title", [{"template": "{value}!"}], r"{value} \1", r"{value} \1!"),
        ("image", [CDN_TEMPLATE], "", ""),
        ("image", [CDN_TEMPLATE], "a.jpg, b.jpg", "https://cdn.example/a.jpg; https://cdn.example/b.jpg"),
        ("image", [CDN_TEMPLATE], "w_40,h_30/a b.jpg", "https://cdn.example/w_40,h_30/a b.jpg"),
        ("tags", [{"map": {"x": "", "y": "Sale"}}], "x, y, z", "Sale; z"),
        ("sku", [{"replace": ["^0+", ""]}], "0017", "17"),
    ],
)
def test_steps_apply_in_order(field, steps, cell, expected):
    feed = build_feed(f"barcode {field}", transforms={field: steps})
    (row,) = build_rows(feed, f"1;{cell}")
    assert row.get_text(field) == expected


def test_the_steps_of_a_column_precede_those_of_its_field():
    transforms = {"quantity": [{"map": {"many": 5}}], "BESTAND": [{"replace": ["^viele$", "many"]}]}
    feed = build_feed("", columns={"sku": "Nr", "quantity": "Bestand"}, transforms=transforms)
    (row,) = build_rows(feed, "A;viele")
    assert (row.get_number("quantity"), row.get_column_text("Bestand")) == (5, "many")


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({}, "exactly one of"),
        ({"map": {"a": "b"}, "template": "{value}"}, "exactly one of"),
        ({"replace": ["(", ""]}, "not a regular expression"),
        ({"replace": ["a", r"\2"]}, "invalid group reference"),
        ({"template": "{Farbe}"}, "its only placeholder is"),
    ],
)
def test_an_invalid_step_is_a_configuration_error(step, expected):
    with pytest.raises(msgspec.ValidationError, match=f"transforms.title, step 1: .*{expected}"):
        build_feed("sku title", transforms={"title": [step]})


@pytest.mark.parametrize(
    "text", ['NVY,"Navy, dark"\n', "\ufeffNVY;Navy, dark;\r\n\r\n", "NVY\tNavy, dark\nNVY\tNavy, dark"]
)
def test_a_map_file_may_use_any_common_delimiter(tmp_path, text):
    (tmp_path / "map.csv").write_text(text)
    assert read_map_file(tmp_path / "map.csv") == {"NVY": "Navy, dark"}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "is empty"),
        (b"a,b\nc\n", "line 2: expected 2 cells"),
        (b"a,1,5\n", "line 1: expected 2 cells"),
        (b"a,b\na,c\n", "line 2: 'a' is mapped to both"),
        (b"GRN,Gr\xfcn\n", "not UTF-8"),
    ],
)
def test_a_malformed_map_file_is_refused(tmp_path, content, expected):
    (tmp_path / "map.csv").write_bytes(content)
    with pytest.raises(ConfigError, match=expected):
        read_map_file(tmp_path / "map.csv")


@pytest.mark.parametrize(
    ("pattern", "cell", "is_match"),
    [
        ("Buch*", "BUCH > Krimi", True),
        ("Buch*", "Hörbuch", False),
        ("A-??", "a-17", True),
        ("A-??", "A-170", False),
        ("[alt]*", "[alt] Karte", True),
        ("[alt]*", "a", False),
        ("?*", "", False),
        (r"\*", "*", True),
        (r"\*", "x", False),
    ],
)
def test_filters_take_wildcards(pattern, cell, is_match):
    feed = build_feed("sku", only={"group": ["other", pattern]}, skip={"group": pattern})
    only_filter, skip_filter = iter_row_filters(feed, ["group"])
    assert (only_filter.is_excluded([cell]), skip_filter.is_excluded([cell])) == (not is_match, is_match)
