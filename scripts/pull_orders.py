import click

from shelfsync.commands.entry_point import record_run
from shelfsync.sales.orders import pull_orders
from shelfsync.store.context import RunContext


@click.command()
@click.option(
    "--all", "is_full_pull", is_flag=True, help="Read every order again, not only the changed ones."
)
@record_run("pull_orders", lock_timeout_seconds=0)
def main(run: RunContext, is_full_pull: bool) -> None:
    """Copy new and changed orders from Shopify into state/sales.db.

    Example: shelfsync pull-orders
    """
    if run.home.is_dry_run:
        click.echo("Would copy new and changed orders from Shopify into state/sales.db.")
    else:
        pull_orders(run, is_full_pull=is_full_pull)


if __name__ == "__main__":
    main()
