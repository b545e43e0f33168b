"""Which invalid configurations still allow quantities to be lowered."""

import pytest

from shelfsync.config.stock_only import build_stock_only_config

FEED_TOML = '[feeds.main]\nsource = "main.csv"\n[feeds.main.columns]\nsku = "sku"\nprice = "price"\n'
GUARDS_TOML = "[guards]\nfewest = 7\n"


@pytest.mark.parametrize(
    "invalid_toml",
    [
        "",
        '[prices]\nbasis = "brutto"',
        "[prices]\nbasis = gross",
        '[prices\nbasis = "gross"',
        '[price]\nbasis = "gross"',
        "[[prices.rules]]  # first\nmarkup = ",
        '[products]\ntitle = """unclosed',
        '[products]\ntags = [\n["a"]\n]',
        "[products]\n[products]",
        '["products"]\ntitle = 1',
        "[feeds.main.products]\ntitle = {title}",
        "[collections]\nchoices = 1",
        "[nightly]\nkeep_backups = 0",
    ],
)
def test_invalid_optional_section_is_replaced_with_its_last_valid_values(invalid_toml):
    toml_text = f"{FEED_TOML}{invalid_toml}\n{GUARDS_TOML}"
    config = build_stock_only_config(toml_text, {"prices": {"basis": "net"}}, "message")
    assert (list(config.feeds), config.guards.fewest, config.prices.basis) == (["main"], 7, "net")


@pytest.mark.parametrize(
    "invalid_toml",
    [
        "[guards]\nfewest = 0",
        "[guard]\nfewest = 1",
        "[shop]\nmatch_by = sku",
        '[offers]\nchoose = ["other"]',
        '[feeds.other]\nsource = "other.csv"\nbufer = 1',
        "[unknown]\nkey = 1",
    ],
)
def test_invalid_section_that_stock_needs_gives_no_configuration(invalid_toml):
    assert build_stock_only_config(f"{FEED_TOML}[prices]\n{invalid_toml}", {}, "message") is None


def test_defaults_stand_in_for_stored_sections_that_have_become_invalid():
    assert build_stock_only_config(FEED_TOML, {"prices": {"removed": 1}}, "message").prices is None
