import click

from shelfsync.commands.entry_point import record_run
from shelfsync.resources.orders.mark_shipments import mark_shipments
from shelfsync.store.context import RunContext


@click.command()
@record_run("mark_shipments", lock_timeout_seconds=0, max_lock_age_minutes=60)
def main(run: RunContext) -> None:
    """Read the suppliers' new shipment files, and store their parcels and refusals.

    Example: shelfsync mark-shipments
    """
    mark_shipments(run)


if __name__ == "__main__":
    main()
