"""A harness for the sales commands, with access to `sales.db`."""

import sqlite3
from contextlib import closing, contextmanager

from shelfsync.core import clock
from shelfsync.sandbox import Route, SandboxResponse
from shelfsync.sandbox.options import DEFAULT_SCOPES
from shelfsync.sandbox.orders import ORDER_SCOPES
from shelfsync.sandbox.server import Sandbox
from support.harness import GROSS_PRICES_TOML, CommandResult, SyncHarness

# The age of the first cost of a variant that `insert_variant` adds.
COST_HISTORY_DAYS = 50
FIRST_COST_AT = clock.get_cutoff(days=COST_HISTORY_DAYS)
SILENT_SUCCESS = CommandResult(0, "", "")


@contextmanager
def open_sales_harness(home):
    """Yield a harness with an empty shop, whose app has all order scopes."""
    with Sandbox(scopes=DEFAULT_SCOPES | ORDER_SCOPES) as sandbox:
        yield SalesHarness(home, sandbox)


class SalesHarness(SyncHarness):
    """A configured home whose feed `main` has the columns sku, price and cost."""

    def __init__(self, home, sandbox):
        super().__init__(home, sandbox)
        self.state_directory = home / "state"
        self.write_config("sku price cost", GROSS_PRICES_TOML)

    def query_sales(self, statement, *values):
        """Execute `statement` on `sales.db`, and return its rows as tuples."""
        with closing(sqlite3.connect(self.state_directory / "sales.db", isolation_level=None)) as db:
            return db.execute(statement, values).fetchall()

    def insert_variant(self, sku, cost=None, feed="main"):
        """Insert an unlinked variant into the state database, with a supplier and a cost in cents."""
        self.execute_sql("INSERT INTO variants (sku) VALUES (?)", sku)
        self.execute_sql(
            "INSERT INTO inventory_levels (sku, location_id, feed, available) VALUES (?, 1, ?, 0)", sku, feed
        )
        self.execute_sql("INSERT INTO costs VALUES (?, ?, ?)", sku, FIRST_COST_AT, cost)

    def insert_cost(self, sku, cost, age_days):
        """Record that `sku` has cost `cost` cents for the last `age_days` days."""
        self.execute_sql("INSERT INTO costs VALUES (?, ?, ?)", sku, clock.get_cutoff(days=age_days), cost)

    def link_variant(self, sku, variant_id, collections_json=None):
        """Link an inserted variant to `variant_id`, in a product of its own."""
        self.execute_sql(
            """INSERT INTO products (id, primary_sku, has_only_default_variant, collections)
               VALUES (1, ?, 1, ?)""",
            sku,
            collections_json,
        )
        self.execute_sql(
            "UPDATE variants SET product_id = 1, variant_id = ?, inventory_item_id = 1 WHERE sku = ?",
            variant_id,
            sku,
        )

    def list_checkpoints(self):
        """Return the rows of `meta` in `sales.db` that are checkpoints."""
        return self.query_sales("SELECT * FROM meta WHERE key LIKE '%checkpoint'")

    def set_checkpoint(self, source, timestamp):
        """Change the time of the last pull from `source`."""
        self.query_sales(
            "UPDATE meta SET value = json_set(value, '$.time', ?) WHERE key = ?",
            timestamp,
            f"{source}_checkpoint",
        )

    def inject_stripe_error(self, status):
        """Point Stripe's client at the sandbox, which responds with `status` and quotes part of the key."""
        body = {"error": {"type": "invalid_request_error", "message": "rk_test_**cret"}}
        response = SandboxResponse.json(body, status)
        self.sandbox.routes.insert(0, Route("stripe", "GET", "/v1/.*", lambda *_: response))
        self.extra_env |= {"STRIPE_API_KEY": "rk_test_secret", "STRIPE_API_BASE": self.sandbox.url}

    def list_files_containing(self, text):
        """Return the names of the files under `state/` that contain `text`, ignoring case."""
        paths = (path for path in self.state_directory.rglob("*") if path.is_file())
        return [path.name for path in paths if text.lower().encode() in path.read_bytes().lower()]
