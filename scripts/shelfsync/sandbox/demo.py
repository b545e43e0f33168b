"""The demo: runs the real commands on a sample feed against the sandbox."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, Self

import click

from shelfsync.core.errors import EXIT_ACTION_REQUIRED
from shelfsync.core.installation import get_shipped_directory
from shelfsync.db.database import open_database
from shelfsync.sandbox import demo_shop
from shelfsync.sandbox.options import DEFAULT_SCOPES
from shelfsync.sandbox.orders import ORDER_SCOPES, place_customer_order
from shelfsync.sandbox.server import Sandbox
from shelfsync.shopify.routing import ROUTING_SCOPES

_DATA_DIRECTORY = Path(__file__).parent
# The user's own settings and credentials, which the demo's commands must not inherit.
_USER_ENV_PATTERN = re.compile("SHELFSYNC_|SHOPIFY_|OPENAI_|STRIPE_|HEARTBEAT_")
_OUTPUT_WIDTH = 100
_PARCELS_BY_SUPPLIER = {"lieferant": "00340000000000000017;DHL", "sued": "01234567890123;DPD"}


def run_demo() -> None:
    """Seed a sandbox, and run the demo scenario against it in a new temporary home directory."""
    with Sandbox(scopes=DEFAULT_SCOPES | ORDER_SCOPES | set(ROUTING_SCOPES)) as sandbox:
        demo_shop.seed_demo_shop(sandbox.shop)
        _Demo(sandbox, Path(tempfile.mkdtemp(prefix="shelfsync-demo-"))).run_scenario()


class _VariantState(NamedTuple):
    stock: int
    price: Decimal
    collections: str

    def format_changes(self, old: Self | None) -> str:
        """Describe the differences from `old`, which is `None` for a new variant."""
        if old is None:
            return f"new: {self.stock} at {self.price}, assigned to {self.collections or 'no collection'}"
        changes = (
            (self.stock != old.stock, f"stock {old.stock} → {self.stock}"),
            (self.price != old.price, f"price {old.price} → {self.price}"),
            (self.collections != old.collections, f"assigned to {self.collections}"),
        )
        return ", ".join(text for has_changed, text in changes if has_changed)


class _Demo:
    def __init__(self, sandbox: Sandbox, home: Path) -> None:
        self._shop = sandbox.shop
        self._home = home
        self._feed_path = home / "feed.csv"
        self._variant_states = self._read_variant_states()
        self._env = {name: value for name, value in os.environ.items() if not _USER_ENV_PATTERN.match(name)}
        self._env |= sandbox.env | {"SHELFSYNC_HOME": str(home), "no_proxy": "127.0.0.1"}
        shutil.copyfile(_DATA_DIRECTORY / "demo.toml", home / "shelfsync.toml")
        shutil.copyfile(_DATA_DIRECTORY / "demo_feed.csv", self._feed_path)

    def run_scenario(self) -> None:
        self._run_command("init", is_quiet=True)
        _print_heading(
            "1. A supplier's CSV file is imported. Genres are learned from the sandbox's collections."
        )
        self._run_command("run", "products", exit_code=EXIT_ACTION_REQUIRED)
        self._run_command("approve")
        self._run_command("approve", "--all")
        self._run_command("run", "drain")
        self._print_changes()
        self._print_grouped_products()

        _print_heading(
            "\n2. B-1001 sells. The feed still lists it, drops B-1002, and has a new price and a typo."
        )
        place_customer_order(self._shop, {"B-1001": 1})
        self._edit_feed({r"B-1002;.*\n": "", ";10,00;": ";12,00;", ";2,10;": ";210;"})
        self._run_command("run", "stock")
        self._run_command("run", "prices")
        self._print_changes()
        self._run_command("approve")

        _print_heading("\n3. The supplier's server sends a login page instead of the feed.")
        valid_feed = self._feed_path.read_bytes()
        self._feed_path.write_text("<!DOCTYPE html><html><body>Bitte anmelden</body></html>")
        self._run_command("run", "stock", exit_code=EXIT_ACTION_REQUIRED)
        self._print_changes()
        self._feed_path.write_bytes(valid_feed)
        self._run_command("run", "stock", is_quiet=True)

        _print_heading(
            "\n4. Two more suppliers offer one book under their own numbers. A catalogue has its title."
        )
        self._add_suppliers()
        self._run_command("run", "products")
        (sku,) = self._read_variant_states().keys() - self._variant_states.keys()
        self._print_changes()
        self._run_command("explain", sku, section="Offers")

        _print_heading("\n5. An order goes to its two suppliers, and their tracking numbers come back.")
        self._route_order({"B-1004": 1, sku: 1})

        _print_heading(f"\n6. The sales report for the shop's {len(self._shop.orders)} synthetic orders.")
        self._backdate_costs()
        self._run_command("run", "sales")
        click.echo(f"  The report is at {(self._home / 'state' / 'report.html').as_uri()}")

    def _run_command(
        self, script: str, *arguments: str, exit_code: int = 0, is_quiet: bool = False, section: str = ""
    ) -> None:
        """Run a script and print its output, or only the lines under the heading `section`.

        With `is_quiet`, print only on an unexpected exit code.
        """
        command = [sys.executable, str(get_shipped_directory("scripts") / f"{script}.py"), *arguments]
        process = subprocess.run(
            command, env=self._env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if not is_quiet or process.returncode != exit_code:
            click.echo(f"$ shelfsync {' '.join((script, *arguments))}")
            output = process.stdout + process.stderr
            section_match = re.search(rf"^{section}\n(?: .*\n)+", output, re.MULTILINE) if section else None
            for line in (section_match[0] if section_match else output).splitlines():
                click.echo(_wrap_and_indent(line))
        if process.returncode != exit_code:
            raise click.ClickException(
                f"`shelfsync {script}` exited with code {process.returncode} instead of {exit_code}. "
                f"The demo's home directory is {self._home}."
            )

    def _add_suppliers(self) -> None:
        for file_name in ("demo_nord.csv", "demo_sued.csv", "demo_catalog.csv"):
            shutil.copyfile(_DATA_DIRECTORY / file_name, self._home / file_name)
        self._append_config("demo_suppliers.toml")

    def _append_config(self, file_name: str) -> None:
        with (self._home / "shelfsync.toml").open("a", encoding="utf-8") as config_file:
            config_file.write((_DATA_DIRECTORY / file_name).read_text("utf-8"))

    def _route_order(self, quantities_by_sku: dict[str, int]) -> None:
        """Switch routing on, place an order, and act as the suppliers that receive and ship it."""
        self._append_config("demo_orders.toml")
        shutil.copy(get_shipped_directory("templates") / "opentrans.xml.j2", self._home)
        for supplier in _PARCELS_BY_SUPPLIER:
            (self._home / supplier).mkdir()
        self._run_command("mark_orders", is_quiet=True)
        order = place_customer_order(self._shop, quantities_by_sku)
        self._run_command("poll_orders", is_quiet=True)
        self._run_command("run", "orders")
        for supplier, parcel in _PARCELS_BY_SUPPLIER.items():
            (path,) = (self._home / supplier).iterdir()
            # The last row of the CSV file, or the article number in the XML file.
            text = path.read_text("utf-8")
            match = re.search(r"<bmecat:SUPPLIER_PID.*", text)
            click.echo(f"  {supplier}/{path.name}: {match[0] if match else text.splitlines()[-1]}")
            path.with_name("versand-1.csv").write_text(f"Referenz;Sendung;Dienst\n{path.stem};{parcel}\n")
        self._run_command("run", "orders")
        for fulfillment in order.fulfillments:
            titles = ", ".join(line_item.title for line_item in fulfillment.quantities_by_line_item)
            (tracking,) = fulfillment.tracking_info
            click.echo(f"  {order.name}  {titles:<26}fulfilled: {tracking['company']} {tracking['number']}")

    def _backdate_costs(self) -> None:
        """Backdate the recorded costs, because the synthetic orders precede the first sync."""
        with closing(open_database(self._home / "state" / "shelfsync.db")) as db:
            db.execute(
                "UPDATE costs SET since = datetime(since, ?)", (f"-{demo_shop.ORDER_HISTORY_DAYS} days",)
            )

    def _edit_feed(self, replacements_by_pattern: dict[str, str]) -> None:
        text = self._feed_path.read_text("utf-8")
        for pattern, replacement in replacements_by_pattern.items():
            text = re.sub(pattern, replacement, text)
        self._feed_path.write_text(text, "utf-8")

    def _read_variant_states(self) -> dict[str, _VariantState]:
        shop = self._shop
        return {
            sku: _VariantState(
                available, shop.get_price(sku), ", ".join(sorted(shop.get_collection_titles(sku)))
            )
            for sku, available in sorted(shop.get_available_by_sku().items())
        }

    def _print_changes(self) -> None:
        """Print what changed since the last call, as read from the shop and not from shelfsync's database."""
        old_states = self._variant_states
        self._variant_states = self._read_variant_states()
        if old_states == self._variant_states:
            click.echo("  Nothing in the shop has changed.")
        for sku, state in self._variant_states.items():
            old_state = old_states.get(sku)
            if state != old_state:
                title = self._shop.get_product(sku).title
                click.echo(f"  {sku}  {title:<26}{state.format_changes(old_state)}")

    def _print_grouped_products(self) -> None:
        for product in self._shop.products:
            if len(product.variants) > 1:
                variants = " or ".join(f"{variant.title} at {variant.price}" for variant in product.variants)
                click.echo(f"  {product.title} is one product with two variants: {variants}.")


def _print_heading(text: str) -> None:
    click.secho(text, bold=True)


def _wrap_and_indent(line: str) -> str:
    return textwrap.fill(
        line, _OUTPUT_WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
    )
