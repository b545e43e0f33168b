"""Dry runs with `--config`, and runs under a configuration with an invalid section."""

import pytest

from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title"


def write_trial_config(harness, old_text, new_text):
    """Write a copy of shelfsync.toml with one replacement, and return its path."""
    path = harness.home.parent / "trial settings.toml"
    path.write_text((harness.home / "shelfsync.toml").read_text().replace(old_text, new_text))
    return path


def test_pipeline_dry_run_uses_the_other_file_and_leaves_the_real_runs_alone(harness):
    harness.import_rows(FIELDS, "A;1;10;Effi")
    trial_path = write_trial_config(harness, 'basis = "gross"', 'basis = "gross"\nminimum = 12')
    harness.sandbox.clear_requests()
    stdout = harness.run_process("run", "prices", "--dry-run", "--config", trial_path).stdout
    assert "A  price 10.00 → 12.00" in stdout
    assert harness.sandbox.write_requests == []
    assert harness.is_noop_run("prices")
    assert (
        "requires --dry-run" in harness.run_process("prices.sh", "--config", trial_path, exit_code=2).stderr
    )


def test_script_dry_run_uses_the_other_file_and_a_real_run_refuses_it(harness):
    harness.import_rows(FIELDS, "A;1;10;Effi")
    harness.write_feed("A;1;11;Effi")
    for command in ("fetch-feeds", "load-feeds", "mark-prices"):
        harness(command)
    trial_path = write_trial_config(harness, 'basis = "gross"', 'basis = "gross"\nminimum = 12')
    assert "10.00 → 12.00" in harness("apply-prices", "--dry-run", "--config", trial_path).stdout
    assert "requires --dry-run" in harness("apply-prices", "--config", trial_path, exit_code=2).stderr
    trial_path.write_text("[prices]\nbasis = 1")
    assert trial_path.name in harness("apply-prices", "--dry-run", "--config", trial_path, exit_code=2).stderr
    harness("apply-prices")
    assert harness.get_prices() == {"A": "11.00"}


@pytest.mark.parametrize(
    "invalid_toml", ["[prices]\nbasis = gross", f"{GROSS_PRICES_TOML}[products]\ntitel = 1"]
)
def test_invalid_section_lets_decreases_through_and_nothing_else(harness, invalid_toml):
    harness.import_rows(FIELDS, "SOLD;1;10;Effi", "FEWER;3;10;Stine", "MORE;1;10;Cécile")
    harness.write_config(FIELDS, invalid_toml)
    harness.write_feed("SOLD;0;10;Effi", "FEWER;2;10;Stine", "MORE;2;11;Cécile", "NEW;1;10;Mathilde")
    harness.run_pipelines("stock", "products", "prices", "drain", exit_code=2)
    assert harness.shop.get_available_by_sku() == {"SOLD": 0, "FEWER": 2, "MORE": 1}
    assert set(harness.get_prices().values()) == {"10.00"}

    harness.write_config(FIELDS, GROSS_PRICES_TOML).run_pipelines("products")
    assert harness.shop.get_available_by_sku() == {"SOLD": 0, "FEWER": 2, "MORE": 2, "NEW": 1}


def test_stock_pipeline_under_cron_sends_zeros_and_reports_the_invalid_section_once(harness):
    harness.write_config("sku quantity", "[products]\ntitel = 1").seed_inventory(A=1)
    harness.write_feed("A;0")
    (line,) = harness.run_process("stock.sh", exit_code=2).stderr.splitlines()
    assert "products.titel" in line
    assert harness.shop.get_available("A") == 0
