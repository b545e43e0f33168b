import click

from shelfsync.commands.entry_point import record_run
from shelfsync.resources.orders.mark import mark_orders
from shelfsync.store.context import RunContext


@click.command()
@record_run("mark_orders", lock_timeout_seconds=0, max_lock_age_minutes=60)
def main(run: RunContext) -> None:
    """Decide which order lines go to which supplier, and report changes to orders that were sent.

    Example: shelfsync mark-orders
    """
    mark_orders(run)


if __name__ == "__main__":
    main()
