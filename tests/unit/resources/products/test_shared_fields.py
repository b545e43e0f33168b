"""Which row provides each product field."""

from shelfsync.model.product_content import ProductContent
from shelfsync.resources.products.shared_fields import resolve_shared_fields

REMAINING_ROW = {"B": {"vendor": "Insel"}}


def apply_rows(rows, last_applied, primary_sku="A"):
    fields, sources = resolve_shared_fields(rows, last_applied, primary_sku)
    return ProductContent({**last_applied.fields, **fields}, sources=sources)


def test_each_field_comes_from_the_first_row_that_has_it():
    rows = {"A": {"title": "Effi", "vendor": "", "barcode": "1"}, "B": {"title": "Other", "vendor": "Insel"}}
    content = apply_rows(rows, ProductContent())
    assert (content.fields, content.sources) == (
        {"title": "Effi", "vendor": "Insel"},
        {"vendor": ("B", None)},
    )


def test_field_of_a_removed_row_stays_until_the_next_row_changes():
    content = ProductContent({"vendor": "Reclam"})
    for _ in range(2):
        content = apply_rows(REMAINING_ROW, content)
        assert content.fields == {"vendor": "Reclam"}
    assert apply_rows({"B": {"vendor": "dtv"}}, content).fields == {"vendor": "dtv"}


def test_field_stays_when_another_variant_becomes_primary():
    content = ProductContent({"vendor": "Reclam"}).detach_primary_source()
    assert apply_rows(REMAINING_ROW, content, primary_sku="B").fields == {"vendor": "Reclam"}


def test_only_a_blank_cell_in_the_source_row_clears_a_field():
    content = ProductContent({"vendor": "Reclam"})
    assert apply_rows({"A": {"vendor": ""}}, content).fields == {"vendor": ""}
    assert apply_rows({"B": {"vendor": ""}}, content).fields == {"vendor": "Reclam"}
