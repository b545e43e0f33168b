import click

from shelfsync.commands.entry_point import record_run
from shelfsync.sales.payments import pull_payments
from shelfsync.store.context import RunContext


@click.command()
@click.option(
    "--all", "is_full_pull", is_flag=True, help="Read every record again, not only the changed ones."
)
@record_run("pull_payments", lock_timeout_seconds=0)
def main(run: RunContext, is_full_pull: bool) -> None:
    """Copy customers, charges, refunds and invoices from Stripe into state/sales.db.

    Example: shelfsync pull-payments
    """
    api_key = run.home.get_secret("STRIPE_API_KEY")
    if not api_key:
        run.log.info("STRIPE_API_KEY is not set, so no payments are pulled.")
    elif run.home.is_dry_run:
        click.echo("Would copy new and changed records from Stripe into state/sales.db.")
    else:
        pull_payments(run, api_key, is_full_pull=is_full_pull)


if __name__ == "__main__":
    main()
