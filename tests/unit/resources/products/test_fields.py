"""Each row of the field table builds, compares, writes and formats its field."""

from decimal import Decimal

import pytest

from shelfsync.config.products import CONTENT_KEY_BY_UPDATE_FIELD, PRINTED_BOOKS_CATEGORY_ID, ProductsConfig
from shelfsync.core.errors import ParseError
from shelfsync.model.prices import PriceValue
from shelfsync.model.product_content import CreationSettings
from shelfsync.resources.products import content_format, mutation_inputs
from shelfsync.resources.products.content_builder import ContentBuilder
from shelfsync.resources.products.fields import FIELD_SPECS, get_field_spec
from unit.resources.products.builders import ISBN


class Row:
    """A `RowSource` without further columns."""

    def __init__(self, **texts):
        self.get_text = texts.get
        self.get_column_text = self.get_column_number = lambda _: None

    def get_number(self, field):
        return Decimal(self.get_text(field))


def build_row(blanked_names=(), **texts):
    return ContentBuilder(ProductsConfig()).build_row(Row(**{"title": "Effi"} | texts), blanked_names)


def test_blank_cell_gives_a_blank_value_and_unmapped_field_none():
    assert build_row(vendor="") == ({"title": "Effi", "tags": [], "vendor": ""}, [])


def test_invalid_value_is_omitted_with_a_warning():
    fields, warnings = build_row(weight="-1")
    assert ("weight" in fields, len(warnings)) == (False, 1)


def test_unknown_condition_clears_the_field():
    fields, warnings = build_row(condition="zerlesen")
    assert (fields["book.condition"], len(warnings)) == ("", 1)


def test_markup_is_removed_from_title_author_and_tags():
    fields = build_row(title="<i>Faust</i> &lt;img src=x onerror=alert(1)&gt;", author="<b>Goethe</b>").fields
    assert (fields["tags"], fields["book.author"][1]) == (["Goethe"], "Goethe")
    assert "<" not in str(fields)


def test_text_after_an_unescaped_angle_bracket_stays_in_the_description():
    fields = build_row(description="Gut<br>Format <A5 und leicht bestoßen, Wasserschaden").fields
    assert "Wasserschaden" in fields["description"]


def test_blanked_name_reads_as_blank():
    assert build_row(["condition"], condition="neu").fields["book.condition"] == ""


def test_isbn_and_taxonomy_derive_from_the_barcode():
    fields = build_row(barcode="3-16-148410-X").fields
    assert (fields["book.isbn"][1], fields["taxonomy"]) == (ISBN, PRINTED_BOOKS_CATEGORY_ID)


def test_blank_title_is_an_error_if_it_is_required():
    with pytest.raises(ParseError):
        ContentBuilder(ProductsConfig()).build_row(Row(title=""), is_title_required=True)


@pytest.mark.parametrize(
    ("key", "left", "right", "expected"),
    [
        ("description", "<p>A &amp; B<br>C</p>", '<meta charset="utf-8">A &#38; B<br />\nC', True),
        ("description", "", "<p>&nbsp;</p>", True),
        ("description", "<p>A B</p>", "<p>A <b>B</b></p>", False),
        ("description", "<p>A</p>", '<p>A</p><iframe src="https://video.example"></iframe>', False),
        ("description", '<a href="/a" rel="noopener">A</a>', '<a href="/b">A</a>', False),
        ("barcode", ISBN, "3-16-148410-X", True),
        ("weight", ["1500", "g"], ["1.5", "kg"], True),
        ("book.width", ["number_decimal", "3"], ["number_decimal", "3.0"], True),
        ("title", "Effi  Briest", "Effi Briest", True),
        ("vendor", None, "", True),
        ("vendor", None, "Reclam", False),
    ],
)
def test_values_are_compared_as_shopify_stores_them(key, left, right, expected):
    assert get_field_spec(key).are_values_equal(left, right) is expected


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("weight", ["250", "g"], "250 g"),
        ("tags", ["a", "b"], "a, b"),
        ("book.pages", ["number_integer", "12"], "12"),
        ("options", [["Size", "M"], ["Colour", "Red"]], "Size: M, Colour: Red"),
        ("tax", {"7%": True, "0%": False}, "in 7%, not in 0%"),
        ("vendor", None, ""),
    ],
)
def test_values_are_formatted(key, value, expected):
    assert content_format.format_value(key, value) == expected


def test_missing_values_clear_their_inputs():
    assert mutation_inputs.build_product_input({}, ["vendor", "taxonomy"]) == {"vendor": "", "category": None}
    assert mutation_inputs.build_variant_input({}, ["barcode"]) == {"barcode": None}


def test_inventory_item_inputs_of_fields_price_and_creation_are_merged():
    creation = CreationSettings("A", "active", PriceValue(), ["location"])
    variant_input = mutation_inputs.build_new_variant_input(
        {"weight": ["2", "kg"]}, creation, {"inventoryItem": {"cost": "1.00"}}
    )
    measurement = {"weight": {"value": 2.0, "unit": "KILOGRAMS"}}
    expected = {"measurement": measurement, "cost": "1.00", "sku": "A", "tracked": True}
    assert variant_input["inventoryItem"] == expected


def test_every_feed_controlled_field_can_have_an_update_policy():
    assert set(CONTENT_KEY_BY_UPDATE_FIELD.values()) == FIELD_SPECS.keys() - {"options", "tax", "handle"}
