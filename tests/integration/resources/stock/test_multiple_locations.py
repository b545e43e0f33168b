"""One feed that writes several locations."""

import pytest

from support.harness import GROSS_PRICES_TOML
from support.stock.scenario import get_sellable_quantity

LOCATION_NAMES = ("Shop location", "Lager")
BY_COLUMN = 'locations = { "Shop location" = "here", lager = "there" }'
BY_WORD = 'locations = { "Shop location" = "HERE", Lager = ["there", "loft"] }'


class TwoLocationScenario:
    def __init__(self, harness, layout):
        self.harness, self.layout, self.file_count = harness, layout, 0
        self.locations = [harness.shop.locations[0], harness.shop.add_location("Lager")]
        fields = "sku price title" + " quantity location" * (layout != "columns")
        harness.write_config(
            fields,
            GROSS_PRICES_TOML,
            feed_settings={"columns": BY_COLUMN, "words": BY_WORD, "names": ""}[layout],
        )
        self.observed_states = []
        harness.sandbox.after_request.append(
            lambda _: harness.shop.has_sku("A") and self.observed_states.append(self.quantities_for_sale)
        )

    def write_rows(self, *quantities):
        """None leaves a location's cell blank, or its row out."""
        self.file_count += 1
        filler = ("X", self.file_count, "X")
        if self.layout == "columns":
            rows = [("A", 10, "Effi", *quantities)] * bool(quantities)
            self.harness.write_feed(
                *rows, (*filler, 0, 0), headers=["sku", "price", "title", "here", "there"]
            )
        else:
            words = LOCATION_NAMES if self.layout == "names" else ("here", "there")
            rows = [
                ("A", 10, "Effi", *pair)
                for pair in zip(quantities, words, strict=False)
                if pair[0] is not None
            ]
            self.harness.write_feed(*rows, (*filler, 0, words[0]))
        return self

    def run_pipelines(self, *pipelines):
        self.harness.run_pipelines(*pipelines or ["stock"])
        return self.quantities_for_sale

    @property
    def quantities_for_sale(self):
        levels = self.harness.shop.get_variant("A").inventory_item.levels
        quantities_by_name = {
            level.location.name: max(level.available, 0) for level in levels if level.is_active
        }
        return tuple(quantities_by_name.get(name, 0) for name in LOCATION_NAMES)


each_layout = pytest.mark.parametrize("scenario", ["columns", "words", "names"], indirect=True)


@pytest.fixture
def scenario(request, harness):
    """Return an imported SKU with 1 and 3 units. By default, the rows name their locations."""
    scenario = TwoLocationScenario(harness, getattr(request, "param", "names")).write_rows(1, 3)
    assert scenario.run_pipelines("products") == (1, 3)
    return scenario


@each_layout
def test_each_location_gets_its_quantity(scenario):
    assert "StockActivate" not in {request.operation for request in scenario.harness.sandbox.requests}
    assert scenario.write_rows(2, None).run_pipelines() == (2, 0)
    assert scenario.harness.is_noop_run("stock", "nightly", "products", "stock")
    assert scenario.write_rows(None, 4).run_pipelines() == (0, 4)
    assert scenario.write_rows().run_pipelines() == (0, 0)
    assert scenario.harness.list_warnings("A") == []


@each_layout
def test_transfer_never_offers_a_unit_at_both_locations(scenario):
    for quantities in ((None, 4), (4, None), (2, 2)):
        assert scenario.write_rows(*quantities).run_pipelines() == tuple(count or 0 for count in quantities)
    assert max(map(sum, scenario.observed_states)) == 4


def test_reservation_counts_at_the_location_of_its_order(scenario):
    shop = scenario.harness.shop
    shop.fulfil_order(shop.sell_units("A", location=scenario.locations[1]))
    assert scenario.write_rows(2, 4).run_pipelines() == (2, 3)
    assert scenario.write_rows(1, 4).run_pipelines("stock", "nightly", "stock") == (1, 3)


@each_layout
def test_reservation_follows_a_transfer_in_the_feed(scenario):
    shop = scenario.harness.shop
    shop.fulfil_order(shop.sell_units("A", location=scenario.locations[0]))
    assert scenario.write_rows(None, 4).run_pipelines() == (0, 3)
    assert max(map(sum, scenario.observed_states[-3:])) == 3


@each_layout
def test_unparsable_quantity_zeroes_only_its_location(scenario):
    assert scenario.write_rows("?", 3).run_pipelines() == (0, 3)
    assert scenario.write_rows(1, 3).run_pipelines() == (1, 3)


@pytest.mark.parametrize("scenario", ["words", "names"], indirect=True)
def test_row_without_a_location_is_off_sale_and_releases_nothing(scenario):
    shop = scenario.harness.shop
    shop.fulfil_order(shop.sell_units("A", location=scenario.locations[1]))
    scenario.harness.write_feed(("A", 10, "Effi", 3, ""))
    assert scenario.run_pipelines() == (0, 0)
    scenario.harness.run_stock_for_days(2)
    assert scenario.write_rows(1, 3).run_pipelines() == (1, 2)


@pytest.mark.parametrize(("scenario", "warning_count"), [("words", 0), ("names", 1)], indirect=["scenario"])
def test_unknown_location_puts_nothing_on_sale(scenario, warning_count):
    scenario.harness.write_feed(("A", 10, "Effi", 3, "Köln"))
    assert scenario.run_pipelines() == (0, 0)
    assert (
        sum("no location 'köln'" in warning for warning in scenario.harness.list_warnings("A"))
        == warning_count
    )


def test_quantity_columns_are_summed(harness):
    harness.write_config("sku").seed_inventory(A=0, B=0, C=5, D=5)
    settings = harness.home / "shelfsync.toml"
    settings.write_text(settings.read_text().replace('sku = "sku"', 'sku = "sku"\nquantity = ["a", "b"]'))
    harness.write_feed("A;1;2", "B;;2", "C;;", "D;2;?", headers=["sku", "a", "b"])
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 3, "B": 2, "C": 0, "D": 0}


@pytest.mark.parametrize(
    ("fields", "settings", "message"),
    [
        ("sku", 'locations = { A = "qty", B = "QTY" }', "on sale twice"),
        ("sku quantity", 'locations = { A = "qty" }', "remove columns.quantity"),
        ("sku", 'location = "A"\nlocations = { A = "qty" }', "a feed with one location"),
        ("sku quantity location", "changes_only = true", "a column for each location"),
        ("sku quantity location", "whole_shop = true", "needs to know the locations"),
        ("sku", 'locations = { Atlantis = "qty" }', "no location 'atlantis'"),
        ("sku", 'locations = { Atlantis = "qty", Ys = "sku" }', "in feeds.main.locations, write"),
    ],
)
def test_invalid_location_settings_are_a_config_error(harness, fields, settings, message):
    harness.write_config().write_config(fields, feed_settings=settings).write_feed(
        "A;1", headers=["sku", "qty"]
    )
    assert message in harness("mark-stock", exit_code=2).stderr


def test_transfer_does_not_wait_for_a_refused_negative_quantity(scenario):
    scenario.harness.sandbox.options.rejects_negative_available = True
    scenario.harness.shop.sell_units("A", location=scenario.locations[1])
    assert scenario.write_rows(4, None).run_pipelines("stock", "stock") == (3, 0)
    assert max(map(sum, scenario.observed_states[-5:])) == 3


def test_sold_out_location_may_be_missing_from_xml(harness):
    def write_rows(exit_code=0, **quantities):
        levels = "".join(
            f'<stock at="{location_name}">{count}</stock>' for location_name, count in quantities.items()
        )
        (harness.home / "main.csv").write_text(f"<items><item><sku>A</sku>{levels}</item></items>")
        harness.run_pipelines("stock", exit_code=exit_code)
        return [harness.shop.get_available("A", location_name) for location_name in LOCATION_NAMES]

    harness.shop.add_location("Lager")
    paths = """locations = { "Shop location" = "stock[@at='here']", Lager = "stock[@at='loft']" }"""
    harness.write_config("sku", feed_settings=paths).seed_inventory(A=0)
    assert write_rows(here=1, typo=2, exit_code=3) == [0, 0]
    assert write_rows(here=1, loft=2) == [1, 2]
    assert write_rows(here=3) == [3, 0]
    assert write_rows(here=20) == [20, 0]
    assert write_rows(renamed=1, exit_code=3) == [20, 0]


@pytest.mark.parametrize("location_event", ["renamed", "deleted"])
def test_zero_is_written_after_the_configured_location_is_renamed_or_deleted(harness, location_event):
    location = harness.shop.add_location("Lager")
    harness.write_config(feed_settings='location = "Lager"').seed_inventory(A=0)
    harness.write_feed("A;2")
    harness.run_pipelines("stock")
    if location_event == "renamed":
        location.name = "Keller"
        harness.run_pipelines("nightly")
    else:
        harness.shop.delete_location("Lager", successor="Shop location")
    harness.write_feed("A;0")
    harness.run_pipelines("stock")
    assert get_sellable_quantity(harness.shop, "A") == 0


@each_layout
def test_unit_restocked_at_a_location_without_a_row_goes_off_sale(scenario):
    scenario.harness.sandbox.options.rejects_negative_available = True
    order = scenario.harness.shop.sell_units("A", location=scenario.locations[0])
    assert scenario.write_rows(None, 4).run_pipelines() == (0, 3)
    scenario.harness.shop.cancel_order(order)
    assert scenario.run_pipelines()[0] == 0


def test_transferred_reservation_counts_until_it_is_released(scenario):
    shop = scenario.harness.shop
    assert scenario.write_rows(3, 0).run_pipelines() == (3, 0)
    order = shop.sell_units("A")
    assert scenario.write_rows(0, 3).run_pipelines() == (0, 2)
    # The supplier has sold one itself, and has not booked ours yet.
    assert scenario.write_rows(0, 2).run_pipelines() == (0, 1)
    assert scenario.write_rows(0, 1).run_pipelines() == (0, 0)
    shop.fulfil_order(order)
    assert scenario.run_pipelines("nightly", "stock") == (0, 0)
    scenario.harness.run_stock_for_days(2.9)
    assert scenario.write_rows(0, 1).run_pipelines() == (0, 0)
    scenario.harness.advance_clock(0.2)
    assert scenario.write_rows(0, 1).run_pipelines() == (0, 1)


def test_uncovered_reservation_counts_at_the_other_location(scenario):
    order = scenario.harness.shop.sell_units("A", location=scenario.locations[0])
    assert scenario.write_rows(0, 3).run_pipelines() == (0, 2)
    scenario.harness.shop.cancel_order(order)
    assert scenario.run_pipelines() == (0, 3)


def test_fulfilled_reservation_follows_a_transfer(scenario):
    shop = scenario.harness.shop
    assert scenario.write_rows(1, 0).run_pipelines() == (1, 0)
    order = shop.sell_units("A")
    scenario.run_pipelines("nightly", "stock")
    shop.fulfil_order(order)
    assert scenario.write_rows(0, 1).run_pipelines("stock", "stock", "nightly", "stock") == (0, 0)


def test_reservations_move_to_another_feed_after_a_partial_decrease(harness):
    harness.shop.add_location("Lager")
    harness.seed_inventory(A=3)
    harness.write_config(
        feed_settings='location = "Shop location"', other=("sku quantity", 'location = "Lager"')
    )

    def write_rows(here, there):
        harness.write_feed(f"A;{here}")
        harness.write_feed(*[f"A;{there}"] * bool(there), "X;1", feed_name="other")
        harness.run_pipelines("stock")

    write_rows(3, 0)
    harness.sell_and_fulfil("A", 2)
    harness.run_pipelines("nightly")
    harness.sell_and_fulfil("A")
    write_rows(2, 0)
    write_rows(0, 2)
    assert not harness.shop.is_for_sale("A")
