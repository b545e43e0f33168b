"""`pack_size`: the shop sells packs, and the supplier counts and prices pieces."""

from support.harness import GROSS_PRICES_TOML
from support.routing_scenario import RoutingScenario, list_parcels


def get_quantities(harness):
    return {variant.sku: variant.inventory_quantity for variant in harness.shop.iter_variants()}


def test_only_complete_packs_are_sold_at_the_price_of_a_pack(harness):
    rows = ["A;17;1,50;Wasser;6;1", "B;3;2;Saft;;1", "C;5;2;Milch;6;1", "D;250;20;Schraube;50;100"]
    harness.import_rows("sku quantity price title pack_size price_unit", *rows)
    assert get_quantities(harness) == {"A": 2, "B": 3, "D": 5}
    assert harness.get_prices() == {"A": "9.00", "B": "2.00", "D": "10.00"}

    harness.write_feed("A;5;1,50;Wasser;6;1", "B;3;2;Saft;0;1", "D;250;20;Schraube;2,5;100")
    harness.run_pipelines("stock", "prices", exit_code=None)
    assert get_quantities(harness) == {"A": 0, "B": 0, "D": 0}
    assert harness.get_prices() == {"A": "9.00", "B": "2.00", "D": "10.00"}


def test_pack_is_not_sold_at_the_price_of_a_piece_from_another_feed(harness):
    def import_with_price_settings(settings):
        harness.write_config(
            "sku quantity title",
            GROSS_PRICES_TOML,
            "constants = { pack_size = 6 }",
            prices=("sku price", settings),
        )
        harness.write_feed("A;12;Wasser")
        harness.write_feed("A;1,50", feed_name="prices")
        harness.run_pipelines("products", exit_code=None)
        return harness.get_prices()

    assert import_with_price_settings("") == {}
    assert "feed prices has no pack_size" in " ".join(harness.list_warnings("A"))
    assert import_with_price_settings("constants = { pack_size = 6 }") == {"A": "9.00"}


def test_orders_and_shipments_count_pieces(harness):
    scenario = RoutingScenario(harness, {"a": ["A1;18;1"], "b": ["B1;5;1"]})
    scenario.write_config(feed_settings="constants = { pack_size = 6 }")
    harness.run_pipelines("stock")
    order = scenario.place_order(A1=2)
    scenario.route_orders()
    (order_file,) = (harness.home / "a/in").iterdir()
    assert "A1,12," in order_file.read_text().replace(";", ",")
    scenario.write_shipments("1001-A;A1;6;P100;DHL;versandt")
    scenario.route_orders()
    assert list_parcels(order) == [({"A1": 1}, ["P100"])]
