"""Serve a fake Shopify shop on loopback."""

import csv
import signal
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path

import click

from shelfsync.sandbox import RATE_LIMIT_PLANS, Sandbox
from shelfsync.sandbox.options import DEFAULT_SCOPES
from shelfsync.sandbox.orders import ORDER_SCOPES
from shelfsync.sandbox.shop import Shop
from shelfsync.sandbox.shop_seeding import DEFAULT_PRICE

MAX_RECORDED_REQUESTS = 100


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8377, show_default=True, help="0 selects a free port."
)
@click.option("--latency-ms", type=click.FloatRange(min=0), default=0, help="Delay added to every request.")
@click.option(
    "--plan",
    type=click.Choice(list(RATE_LIMIT_PLANS)),
    default="standard",
    show_default=True,
    help="Rate limit.",
)
@click.option(
    "--collection", "collections", metavar="TITLE", multiple=True, help="Add a collection. Repeatable."
)
@click.option(
    "--products",
    "products_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="CSV file of products to start with, with the header sku,quantity,price.",
)
def main(
    port: int, latency_ms: float, plan: str, collections: tuple[str, ...], products_path: Path | None
) -> None:
    """Serve a stand-in Shopify shop on this machine, and print the .env lines that point at it.

    The shop lives in memory until Ctrl-C.

    \b
    Example:
      shelfsync sandbox --collection Kochen --collection Reise
    """
    try:
        sandbox = Sandbox(
            port=port,
            plan=plan,
            latency_ms=latency_ms,
            scopes=DEFAULT_SCOPES | ORDER_SCOPES,
            max_recorded_requests=MAX_RECORDED_REQUESTS,
        )
    except OSError as error:
        raise click.UsageError(f"Cannot listen on port {port}: {error.strerror}. Try --port 0.") from error
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), sandbox:
        for title in collections:
            sandbox.shop.add_collection(title)
        if products_path:
            seed_products(sandbox.shop, products_path)
        click.echo("\n".join(f"{name}={value}" for name, value in sandbox.env.items()))
        click.echo(f"Put those lines in .env. The products are at {sandbox.url}/sandbox/products", err=True)
        sandbox.stop_event.wait()


def seed_products(shop: Shop, path: Path) -> None:
    """Add a product to `shop` for each row of the CSV file `path`."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.DictReader(file)
        if "sku" not in (reader.fieldnames or ()):
            raise click.UsageError(f"{path} needs the header sku,quantity,price.")
        for row in reader:
            try:
                price = Decimal(row.get("price") or DEFAULT_PRICE)
                shop.add_product(row["sku"], int(row.get("quantity") or 0), price=price)
            except (ValueError, InvalidOperation) as error:
                message = (
                    f"{path}, line {reader.line_num}: expected an integer quantity and a price like 12.50, "
                    f"but got quantity {row.get('quantity')!r} and price {row.get('price')!r}."
                )
                raise click.UsageError(message) from error


if __name__ == "__main__":
    main()
