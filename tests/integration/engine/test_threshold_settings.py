"""`[guards]`: each threshold can be set, and its hold skus the limit."""

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows, generate_skus
from support.stock.scenario import count_skus_for_sale, create_synced_shop, get_only_hold

SKUS = generate_skus(20)


def build_guards_toml(**limits):
    return "[guards]\n" + "".join(f"{name} = {limit}\n" for name, limit in limits.items())


def run_and_check_hold(harness, pipeline, is_held):
    """Run `pipeline`, and assert that it reports a hold that names the limit of 35% only if `is_held`."""
    result = harness.run_pipelines(pipeline, exit_code=3 if is_held else 0)
    assert ("35%" in result.stderr) == is_held


AT_AND_ABOVE_LIMIT = pytest.mark.parametrize(("count", "is_held"), [(7, False), (8, True)])


@pytest.mark.parametrize(("count", "is_held"), [(9, False), (10, True)])
def test_fewest_sets_the_minimum_count(harness, count, is_held):
    create_synced_shop(harness, 20, extra_toml=build_guards_toml(fewest=10))
    harness.write_feed(*build_rows(SKUS[count:], 1))
    harness.run_pipelines("stock", exit_code=3 if is_held else 0)
    assert count_skus_for_sale(harness, SKUS) == (20 if is_held else 20 - count)


@AT_AND_ABOVE_LIMIT
@pytest.mark.parametrize(("limit", "quantity"), [("zeroed_percent", 0), ("inflated_percent", 11)])
def test_zeroed_and_inflated_percent(harness, limit, quantity, count, is_held):
    create_synced_shop(harness, 20, extra_toml=build_guards_toml(fewest=2, **{limit: 35}))
    harness.write_feed(*build_rows(SKUS[:count], quantity), *build_rows(SKUS[count:], 1))
    run_and_check_hold(harness, "stock", is_held)
    assert harness.shop.get_available(SKUS[0]) == (1 if is_held else quantity)


def test_a_tenfold_increase_is_not_inflated(harness):
    create_synced_shop(harness, 30)
    harness.write_feed(*build_rows(generate_skus(30), 10))
    harness.run_pipelines("stock")
    assert set(harness.shop.get_available_by_sku().values()) == {10}


@AT_AND_ABOVE_LIMIT
def test_returning_percent(harness, count, is_held):
    sold_out = generate_skus(count, "OUT")
    harness.seed_inventory(**dict.fromkeys(sold_out, 1))
    harness.write_config(extra_toml=build_guards_toml(fewest=2, zeroed_percent=90, returning_percent=35))
    harness.seed_inventory(**dict.fromkeys(SKUS, 1))
    for feed in (SKUS + sold_out, SKUS):
        harness.write_feed(*build_rows(feed, 1))
        harness.run_pipelines("stock")
    harness.run_stock_for_days(1.5)
    harness.write_feed(*build_rows(sold_out + SKUS, 1))
    run_and_check_hold(harness, "stock", is_held)
    assert count_skus_for_sale(harness, sold_out) == (0 if is_held else count)


@AT_AND_ABOVE_LIMIT
@pytest.mark.parametrize(("limit", "prices"), [("repriced_percent", (11, 11)), ("shuffled_percent", (13, 7))])
def test_repriced_and_shuffled_percent(harness, limit, prices, count, is_held):
    harness.write_config(
        "sku price", GROSS_PRICES_TOML + build_guards_toml(fewest=2, **{limit: 35})
    ).seed_inventory(**dict.fromkeys(SKUS, 1))
    harness.write_feed(*((sku, prices[n % 2] if n < count else 10) for n, sku in enumerate(SKUS)))
    run_and_check_hold(harness, "prices", is_held)
    assert harness.shop.get_price(SKUS[0]) == (10 if is_held else prices[0])


@AT_AND_ABOVE_LIMIT
def test_blanked_percent(harness, count, is_held):
    harness.write_config(
        "sku quantity price title description",
        GROSS_PRICES_TOML + build_guards_toml(fewest=2, blanked_percent=35),
    )
    harness.write_feed(*build_rows(SKUS, 1, 5, "Buch", "Text"))
    harness.run_pipelines("products")
    harness.write_feed(
        *build_rows(SKUS[:count], 1, 5, "Buch", ""), *build_rows(SKUS[count:], 1, 5, "Buch", "Text")
    )
    run_and_check_hold(harness, "products", is_held)
    assert bool(harness.shop.get_product(SKUS[0]).description_html) == is_held


@pytest.mark.parametrize("limit", [{"fewest": 0}, {"zeroed_percent": 101}, {"zeroed_percent": -1}])
def test_a_limit_out_of_range_is_a_configuration_error(harness, limit):
    harness.write_config().write_config(extra_toml=build_guards_toml(**limit))
    assert f"guards.{next(iter(limit))}" in harness("mark-stock", exit_code=2).stderr


def test_a_price_jump_stays_held_when_its_bulk_hold_is_approved(harness):
    skus = generate_skus(30)
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(**dict.fromkeys(skus, 1))
    harness.shop.add_product("TYPO", 1, price="129.00")
    harness.write_feed(*build_rows(skus, 11), "TYPO;1,42")
    harness.run_pipelines("prices", exit_code=3)
    (bulk_hold,) = (hold for hold in harness.get_status()["holds"] if hold["count"] >= 30)
    harness("approve", "--hold", bulk_hold["id"])
    harness.run_pipelines("drain", "prices")
    assert harness.get_prices() == dict.fromkeys(skus, "11.00") | {"TYPO": "129.00"}
    assert get_only_hold(harness)["count"] == 1


def test_sold_units_and_identity_changes_stay_off_sale_when_their_bulk_hold_is_approved(harness):
    skus = generate_skus(30)
    harness.write_config("sku quantity barcode", build_guards_toml(zeroed_percent=100))
    harness.seed_inventory(**dict.fromkeys([*skus, "SOLD"], 1))
    harness.shop.add_product("REUSED", 1, barcode="9783161484100")
    harness.write_feed(*build_rows([*skus, "SOLD"], 1, ""), "REUSED;1;9783161484100")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("SOLD")
    harness.write_feed("OTHER;1;")
    harness.run_pipelines("stock")
    harness.run_stock_for_days(1.5)
    harness.write_feed(*build_rows([*skus, "SOLD"], 1, ""), "REUSED;1;9780306406157")
    harness.run_pipelines("stock", exit_code=3)
    (bulk_hold,) = (hold for hold in harness.get_status()["holds"] if hold["count"] >= 30)
    harness("approve", "--hold", bulk_hold["id"])
    harness.run_pipelines("stock")
    assert (count_skus_for_sale(harness, skus), count_skus_for_sale(harness, ["SOLD", "REUSED"])) == (30, 0)


def test_approved_zeros_are_not_held_again(harness):
    skus = create_synced_shop(harness, 30)
    harness.write_feed(*build_rows(skus, 0))
    harness.run_pipelines("stock", exit_code=3)
    harness.sell_and_fulfil(skus[0])
    harness.approve_all()
    harness.write_feed(*build_rows(skus, 0), "OTHER;1")
    harness.run_pipelines("stock", "nightly", "stock")
    assert count_skus_for_sale(harness, skus) == 0
