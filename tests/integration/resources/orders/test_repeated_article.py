"""An order can have one variant in two lines, as when only one of its units is discounted."""

import pytest

from support.routing_scenario import list_parcels


@pytest.mark.parametrize(
    ("rows", "expected_numbers"),
    [
        (["1001-A;A1;2;P100;DHL;"], [["P100"]]),
        (["1001-A;A1;1;P100;DHL;", "1001-A;A1;1;P101;DHL;"], [["P100"], ["P101"]]),
    ],
)
def test_the_file_has_one_row_and_the_parcels_fulfil_both_lines(scenario, rows, expected_numbers):
    order, other_order = scenario.shop.sell_units("A1"), scenario.shop.sell_units("A1")
    order.line_items.append(other_order.line_items.pop())
    scenario.shop.orders.remove(other_order)
    scenario.harness.run_pipelines("stock", "orders")
    assert [(row["Article"], row["Quantity"]) for row in scenario.collect_rows()] == [("A1", "2")]
    for row in rows:
        scenario.write_shipments(row)
        scenario.route_orders()
    scenario.delete_database()
    scenario.route_orders()
    assert [numbers for _, numbers in list_parcels(order)] == expected_numbers
    assert [line.unfulfilled_quantity for line in order.line_items] == [0, 0]
