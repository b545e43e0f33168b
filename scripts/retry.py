import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.reports.sku_resolution import resolve_sku_spellings
from shelfsync.commands.review.retry import retry_quarantined_changes
from shelfsync.store.context import RunContext


@click.command()
@click.argument("skus", nargs=-1)
@click.option("--rejected", "include_rejected", is_flag=True, help="Also revoke all rejections.")
@record_run("retry")
def main(run: RunContext, skus: tuple[str, ...], include_rejected: bool) -> None:
    """Retry writes that Shopify refused, deleted products and failed images: all, or these SKUs.

    Example: shelfsync retry B-1042
    """
    skus = resolve_sku_spellings(run, skus)
    retried_count = retry_quarantined_changes(run, skus, include_rejected=include_rejected)
    click.echo(f"{retried_count:,} will be tried again by the next runs.")


if __name__ == "__main__":
    main()
