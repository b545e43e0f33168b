"""A shop with two suppliers that take orders, and what those suppliers have received."""

import csv
import io
import shutil
from collections import Counter

from shelfsync.sandbox.options import DEFAULT_SCOPES
from shelfsync.shopify.routing import ROUTING_SCOPES

ORDER_COLUMNS = (
    '{ Ref = "{reference}", Article = "{supplier_sku}", Quantity = "{quantity}", '
    'Name = "{address.name}", Street = "{address.address1}" }'
)
SHIPMENT_HEADER = "Ref;Article;Quantity;Parcel;Carrier;Status"
SHIPMENT_COLUMNS = (
    '{ reference = "Ref", supplier_sku = "Article", quantity = "Quantity", '
    'tracking_number = "Parcel", carrier = "Carrier", status = "Status" }'
)
SUPPLIERS = ("a", "b")
# Both suppliers have BOTH, and a is cheaper. No feed has OWN.
DEFAULT_ROWS = {"a": ["A1;5;1", "A2;5;1", "BOTH;1;1"], "b": ["B1;5;1", "BOTH;1;2"]}


class RoutingScenario:
    """Supplier NAME reads orders from `NAME/in` in the home, and writes shipments to `NAME/out`."""

    def __init__(self, harness, rows_by_supplier=DEFAULT_ROWS):
        self.harness = harness
        self.shop = harness.shop
        self._collected_rows = {supplier: [] for supplier in SUPPLIERS}
        self._shipment_file_count = 0
        harness.sandbox.options.scopes = DEFAULT_SCOPES | set(ROUTING_SCOPES)
        for supplier in SUPPLIERS:
            (harness.home / supplier / "in").mkdir(parents=True)
            (harness.home / supplier / "out").mkdir()
        skus = dict.fromkeys(row.split(";")[0] for rows in rows_by_supplier.values() for row in rows)
        harness.seed_inventory(**dict.fromkeys(skus, 0), OWN=5)
        self.write_config()
        for supplier, rows in rows_by_supplier.items():
            harness.write_feed(*rows, feed_name=supplier)
        harness.run_pipelines("stock", "orders")

    def write_config(self, orders=None, shipments=None, feed_settings=""):
        """Configure both suppliers. `orders` and `shipments` replace settings of supplier a, by key."""
        sections = '[offers]\nchoose = "cheapest"\n'
        for supplier in SUPPLIERS:
            order_settings = {"destination": f'"{supplier}/in"', "columns": ORDER_COLUMNS, "wait_minutes": 0}
            shipment_settings = {
                "source": f'"{supplier}/out/*"',
                "columns": SHIPMENT_COLUMNS,
                "settle_seconds": 0,
            }
            if supplier == "a":
                order_settings |= orders or {}
                shipment_settings |= shipments or {}
            for name, settings in (("orders", order_settings), ("shipments", shipment_settings)):
                lines = "".join(f"{key} = {value}\n" for key, value in settings.items() if value is not None)
                sections += f"[feeds.{supplier}.{name}]\n{lines}"
        fields = "sku quantity cost"
        self.harness.write_config("", sections, a=(fields, feed_settings), b=(fields, ""))

    def place_order(self, **quantities_by_sku):
        """Place an order, and let a stock run reserve its units."""
        order = self.shop.place_order(quantities_by_sku)
        self.harness.run_pipelines("stock")
        return order

    def route_orders(self, exit_code=0):
        return self.harness.run_pipelines("orders", exit_code=exit_code)

    def collect_rows(self, supplier="a"):
        """Move the supplier's delivered files away, as suppliers do, and return all rows received so far."""
        for path in sorted((self.harness.home / supplier / "in").glob("[!.]*")):
            self.receive_file(supplier, path.read_bytes())
            path.unlink()
        return self._collected_rows[supplier]

    def receive_file(self, supplier, content):
        self._collected_rows[supplier] += csv.DictReader(io.StringIO(content.decode(), newline=""))

    def count_received_units(self, supplier="a"):
        """Return the units that the supplier has received, by "REFERENCE ARTICLE"."""
        quantities = Counter()
        for row in self.collect_rows(supplier):
            quantities[f"{row['Ref']} {row['Article']}"] += int(row["Quantity"])
        return dict(quantities)

    def write_shipments(self, *rows, supplier="a", file_name=None):
        self._shipment_file_count += 1
        path = self.harness.home / supplier / "out" / (file_name or f"{self._shipment_file_count:05}.csv")
        path.write_text("\n".join([SHIPMENT_HEADER, *rows, ""]))

    def list_rows(self, list_name, *columns):
        """Return `columns` of each row of `list unsent` or `list unshipped`, by default SKU and code."""
        rows = csv.DictReader(io.StringIO(self.harness("list", list_name, "--csv").stdout.lstrip("\ufeff")))
        return [tuple(row[column] for column in columns or ("sku", "code")) for row in rows]

    def delete_database(self):
        """Lose all state, and set the home up again."""
        shutil.rmtree(self.harness.home / "state")
        self.harness("init")
        self.harness.run_pipelines("stock", exit_code=None)


def list_parcels(order):
    """Return the units by SKU and the tracking numbers of each of the sandbox order's fulfillments."""
    return [
        (
            {line.sku: quantity for line, quantity in fulfillment.quantities_by_line_item.items()},
            [info["number"] for info in fulfillment.tracking_info],
        )
        for fulfillment in order.fulfillments
    ]
