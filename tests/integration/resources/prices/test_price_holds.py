"""Holds on single price jumps and on bulk changes."""

import random

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows, generate_skus
from support.price_harness import seed_priced_shop, sync_prices


def test_jump_is_held_without_failing_the_run(harness):
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(DOUBLE=1, JUMP=1, DROP=1)
    harness.shop.add_product("CHEAP", 1, price="1.00")
    harness.write_feed("DOUBLE;20.00", "JUMP;20.01", "DROP;4.99", "CHEAP;6.00")
    assert harness.run_pipelines("prices", "prices") == (0, "", "")
    assert harness.get_prices() == {"DOUBLE": "20.00", "JUMP": "10.00", "DROP": "10.00", "CHEAP": "6.00"}
    harness("approve", "JUMP")
    harness.run_pipelines("prices")
    assert (harness.get_prices()["JUMP"], harness.get_prices()["DROP"]) == ("20.01", "10.00")


@pytest.mark.parametrize(("increase_count", "is_held"), [(31, True), (30, False)])
def test_increase_of_more_than_half_of_the_prices_holds_all_changes(harness, increase_count, is_held):
    skus = seed_priced_shop(harness, 60)
    harness.write_feed(
        *build_rows(skus[:increase_count], "10.51"), *build_rows(skus[increase_count:], "10.10")
    )
    harness.run_pipelines("prices", "prices", exit_code=3 if is_held else 0)
    assert (set(harness.get_prices().values()) == {"10.00"}) == is_held


def test_invalid_prices_do_not_count_towards_the_threshold_population(harness):
    skus = seed_priced_shop(harness, 60)
    harness.write_feed(*build_rows(skus[:25], 11), *build_rows(skus[25:], "nan"))
    assert harness.is_noop_run("prices", exit_code=3)


def test_wrong_basis_is_held_until_the_setting_is_corrected(harness):
    skus = seed_priced_shop(harness, 30, extra_toml='[prices]\nbasis = "net"\ndefault_tax_rate = 19')
    result = sync_prices(harness, "S000;10.20", "S001;90", *build_rows(skus[2:], "10.00"), exit_code=3)
    assert "prices.basis" in result.stderr
    harness.write_config("sku price", GROSS_PRICES_TOML).run_pipelines("prices")
    assert harness.get_prices() == dict.fromkeys(skus, "10.00") | {"S000": "10.20"}
    assert [hold["kind"] for hold in harness.get_status()["holds"]] == ["jump"]


def test_price_column_that_was_sorted_separately_is_held(harness):
    skus, generator = generate_skus(60), random.Random(1)
    prices = [generator.randint(300, 4000) / 100 for _ in skus]
    for sku, price in zip(skus, prices, strict=True):
        harness.shop.add_product(sku, 1, price=f"{price:.2f}")
    harness.write_config("sku price", GROSS_PRICES_TOML)
    result = sync_prices(harness, *zip(skus, sorted(prices), strict=True), exit_code=3)
    assert "sorted on its own" in result.stderr
    assert harness.sandbox.write_requests == []


def test_approve_releases_only_the_values_that_it_listed(harness):
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(A=1, B=1)
    sync_prices(harness, "A;30", "B;30")
    harness("approve")
    sync_prices(harness, "A;30", "B;3000")
    assert "B  price 10.00 → 3000.00" in harness("approve", "--all", exit_code=3).stdout
    harness.run_pipelines("drain")
    assert harness.get_prices() == {"A": "30.00", "B": "10.00"}


@pytest.mark.parametrize(("option", "exit_code"), [("--hold", 0), ("--all", 3)])
def test_jump_stays_held_when_the_bulk_hold_around_it_is_approved(harness, option, exit_code):
    skus = seed_priced_shop(harness, 25)
    harness.shop.add_product("TYPO", 1, price="129.00")
    sync_prices(harness, "TYPO;1,42", *build_rows(skus, 11), exit_code=3)
    harness("approve")
    (bulk_hold_id,) = (hold["id"] for hold in harness.get_status()["holds"] if hold["mass"])
    arguments = [option, bulk_hold_id] if option == "--hold" else [option]
    harness("approve", *arguments, exit_code=exit_code)
    harness.run_pipelines("drain", "prices")
    assert harness.get_prices() == dict.fromkeys(skus, "11.00") | {"TYPO": "129.00"}
    harness("status", exit_code=0)
