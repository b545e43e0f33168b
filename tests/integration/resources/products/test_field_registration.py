"""A plain field needs nothing but its row in the field table."""

import pytest

from shelfsync.resources.products.field_spec import FieldScope, FieldSpec
from shelfsync.resources.products.fields import FIELD_SPECS, define_text_field
from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title vendor language"
BRAND = define_text_field("brand", "vendor", lambda row: row.parse_text("vendor", str.upper))
TAXABLE = FieldSpec(
    key="taxable",
    scope=FieldScope.VARIANT,
    build=lambda row: row.parse_text("language", str.lower),
    selection="taxable",
    read=lambda node: "yes" if node["taxable"] else "no",
    write=lambda value: {"taxable": value != "no"},
    format={"yes": "taxed", "no": "tax-free"}.__getitem__,
)


@pytest.fixture(autouse=True)
def further_fields(monkeypatch):
    # The new fields take over two feed fields, so that the test needs no change to the configuration.
    for key in ("vendor", "book.language"):
        monkeypatch.delitem(FIELD_SPECS, key)
    for spec in (BRAND, TAXABLE):
        monkeypatch.setitem(FIELD_SPECS, spec.key, spec)


def sync_row(harness, brand, taxable):
    harness.write_feed(f"A;1;10;Effi;{brand};{taxable}")
    harness.run_pipelines("products")


def get_remote_values(harness):
    return harness.shop.get_product("A").vendor, harness.shop.get_variant("A").taxable


def test_registered_fields_are_created_updated_and_formatted(harness):
    harness.write_config(FIELDS, GROSS_PRICES_TOML)
    sync_row(harness, "Reclam", "no")
    assert get_remote_values(harness) == ("RECLAM", False)

    sync_row(harness, "Insel", "yes")
    assert get_remote_values(harness) == ("INSEL", True)
    report = harness("explain", "A").stdout
    assert "brand 'RECLAM' → 'INSEL'" in report
    assert "taxable 'tax-free' → 'taxed'" in report
    assert harness.is_noop_run("products")


def test_manual_overrides_of_registered_fields_are_kept_until_resync(harness):
    harness.write_config(FIELDS, GROSS_PRICES_TOML)
    sync_row(harness, "Reclam", "yes")
    harness.shop.edit_sku("A", vendor="Manual", taxable=False)

    sync_row(harness, "Insel", "")
    assert get_remote_values(harness) == ("Manual", False)
    overrides = harness("list", "hand-edited", "--csv").stdout
    assert "brand" in overrides
    assert "taxable" in overrides

    harness("resync", "A")
    harness.run_pipelines("drain")
    assert get_remote_values(harness) == ("INSEL", True)
