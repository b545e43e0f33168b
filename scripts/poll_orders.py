import click

from shelfsync.commands.entry_point import record_run
from shelfsync.resources.stock.order_poll import poll_orders
from shelfsync.store.context import RunContext


@click.command()
@record_run("poll_orders", lock_timeout_seconds=60, max_lock_age_minutes=60)
def main(run: RunContext) -> None:
    """Read the orders that have changed, and reserve their units.

    Example: shelfsync poll-orders
    """
    poll_orders(run)


if __name__ == "__main__":
    main()
