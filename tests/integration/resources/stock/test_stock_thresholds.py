import pytest

from support.harness import GROSS_PRICES_TOML, generate_skus


def create_in_stock_shop(harness, count=200, **settings):
    harness.write_config(**settings).seed_inventory(**dict.fromkeys(generate_skus(count), 1))
    harness.write_feed(*(f"{sku};1" for sku in generate_skus(count)))
    harness.run_pipelines("stock")
    return generate_skus(count)


def count_in_stock_skus(harness):
    return sum(number > 0 for number in harness.shop.get_available_by_sku().values())


@pytest.mark.parametrize(
    ("total", "zeroed_count", "is_held"), [(200, 40, False), (200, 41, True), (30, 24, False), (30, 25, True)]
)
@pytest.mark.parametrize("method", ["vanish", "zero"])
def test_zeros_are_held_above_both_thresholds(harness, method, total, zeroed_count, is_held):
    skus = create_in_stock_shop(harness, total)
    harness.write_feed(
        *(f"{sku};0" for sku in skus[:zeroed_count] if method == "zero"),
        *(f"{sku};2" for sku in skus[zeroed_count:]),
    )
    harness.run_pipelines("stock", exit_code=3 if is_held else 0)
    assert count_in_stock_skus(harness) == (total if is_held else total - zeroed_count)
    assert harness.shop.get_available(skus[-1]) == 2


def test_removed_rows_and_zeros_are_counted_separately(harness):
    skus = create_in_stock_shop(harness)
    harness.write_feed(*(f"{sku};0" for sku in skus[:30]), *(f"{sku};1" for sku in skus[60:]))
    harness.run_pipelines("stock")
    assert count_in_stock_skus(harness) == 140


def test_hold_persists_for_the_same_rows_and_excludes_later_zeros(harness):
    skus = create_in_stock_shop(harness)
    harness.write_feed(*(f"{sku};1" for sku in skus[50:]))
    assert (
        "50 of the 200 in-stock items of feed main vanished"
        in harness.run_pipelines("stock", exit_code=3).stderr
    )
    harness.write_feed(*(f"{sku};1" for sku in reversed(skus[50:])))
    assert harness.is_noop_run("stock", exit_code=3)
    harness.write_feed(*(f"{sku};1" for sku in skus[51:]))
    harness.run_pipelines("stock", exit_code=3)
    assert (harness.shop.get_available("S050"), count_in_stock_skus(harness)) == (0, 199)


def test_held_row_that_returns_as_zero_is_a_sale(harness):
    skus = create_in_stock_shop(harness)
    harness.write_feed(*(f"{sku};1" for sku in skus[50:]))
    harness.run_pipelines("stock", exit_code=3)
    harness.write_feed("S000;0", *(f"{sku};1" for sku in skus[50:]))
    harness.run_pipelines("stock", exit_code=3)
    assert (harness.shop.get_available("S000"), count_in_stock_skus(harness)) == (0, 199)


def test_hold_ends_when_its_remainder_is_below_the_threshold(harness):
    skus = create_in_stock_shop(harness)
    harness.write_feed(*(f"{sku};1" for sku in skus[50:]))
    harness.run_pipelines("stock", exit_code=3)
    harness.write_feed(*(f"{sku};1" for sku in skus[5:]))
    harness.run_pipelines("stock")
    assert count_in_stock_skus(harness) == 195
    assert harness.get_status()["holds"] == []


def test_approving_some_does_not_release_the_rest(harness):
    skus = create_in_stock_shop(harness)
    harness.write_feed(*(f"{sku};1" for sku in skus[50:]))
    harness.run_pipelines("stock", exit_code=3)
    assert "  S000  stock 1 → 0\n" in harness("approve").stdout
    harness("approve", *skus[:30])
    harness.run_pipelines("stock", exit_code=3)
    assert count_in_stock_skus(harness) == 170
    harness("approve", "--hold", harness.get_status()["holds"][0]["id"])
    harness.run_pipelines("stock")
    assert count_in_stock_skus(harness) == 150


def test_first_file_is_compared_with_the_shop(harness):
    harness.write_config().seed_inventory(**dict.fromkeys(generate_skus(100), 1))
    harness.write_feed(*(f"{sku};0" for sku in generate_skus(100)))
    assert harness.is_noop_run("stock", exit_code=3)


@pytest.mark.parametrize(
    "content",
    ["", "sku;quantity\n", "<!DOCTYPE html><html>Login</html>", "sku;menge\nS000;0\n", 'sku;quantity\n"S0'],
)
def test_invalid_file_changes_nothing(harness, content):
    create_in_stock_shop(harness, 5)
    (harness.home / "main.csv").write_text(content)
    assert harness.is_noop_run("stock", exit_code=3)
    assert "refused" in harness("status", exit_code=3).stdout


def test_whole_shop_zeroes_the_rest_only_after_a_first_approval(harness):
    harness.write_config(feed_settings="whole_shop = true").seed_inventory(A=1, B=1, C=0)
    harness.write_feed("A;2")
    harness.run_pipelines("stock", "stock", exit_code=3)
    assert harness.shop.get_available_by_sku() == {"A": 2, "B": 1, "C": 0}
    harness.approve_all()
    harness.seed_inventory(D=1)
    harness.run_pipelines("nightly", "stock")
    assert harness.shop.get_available_by_sku() == {"A": 2, "B": 0, "C": 0, "D": 0}


def test_unsetting_whole_shop_drops_its_hold(harness):
    harness.write_config(feed_settings="whole_shop = true").seed_inventory(A=1, B=1)
    harness.write_feed("A;1")
    harness.run_pipelines("stock", exit_code=3)
    harness.write_config()
    assert harness.is_noop_run("stock", "nightly", "stock")


@pytest.mark.parametrize(("days", "is_held"), [(0.9, False), (1.1, True)])
def test_units_returning_after_a_day_are_held(harness, days, is_held):
    skus = create_in_stock_shop(harness)
    harness.write_feed(*(f"{sku};1" for sku in skus[30:]))
    harness.run_pipelines("stock")
    harness.advance_clock(days)
    harness.write_feed(*(f"{sku};1" for sku in skus[:-1]))
    harness.run_pipelines("stock", exit_code=3 if is_held else 0)
    assert count_in_stock_skus(harness) == (169 if is_held else 199)


def test_sku_that_returns_with_a_price_jump_waits_for_that_price(harness):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).seed_inventory(A=1)
    for row in ("A;1;10", "A;0;10", "A;1;80"):
        harness.write_feed(row)
        harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("A")
    assert "A  price 10.00 → 80.00" in harness.approve_all()
    harness.run_pipelines("stock")
    assert (harness.shop.is_for_sale("A"), harness.get_prices()) == (True, {"A": "80.00"})


@pytest.mark.parametrize("resolution", ["approve", "edit", "feed"])
def test_sku_that_returns_with_another_barcode_stays_at_zero(harness, resolution):
    harness.write_config("sku quantity barcode").seed_inventory(A=1, B=1)
    harness.write_feed("A;1;9783161484100", "B;1;9783161484100")
    harness.run_pipelines("stock")
    harness.write_feed("C;1;")
    harness.run_pipelines("stock")
    harness.write_feed("A;1;9780306406157", "B;1;3-16-148410-X")
    harness.run_pipelines("stock", "stock")
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 1}
    if resolution == "approve":
        harness("approve", "A")
    elif resolution == "edit":
        harness.shop.edit_sku("A", barcode="9780306406157")
        harness.run_pipelines("nightly")
    else:
        harness.write_feed("A;1;9783161484100")
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 1
