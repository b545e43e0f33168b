import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.reports.sku_resolution import resolve_sku_spellings
from shelfsync.commands.resync import resync_skus
from shelfsync.core.plurals import format_count
from shelfsync.store.context import RunContext


@click.command()
@click.argument("skus", nargs=-1)
@click.option("--all", "is_all", is_flag=True, help="Every SKU that a feed carries.")
@record_run("resync")
def main(run: RunContext, skus: tuple[str, ...], is_all: bool) -> None:
    """Overwrite manually edited fields and prices with the feed's. `explain` keeps the replaced texts.

    Example: shelfsync resync B-1042
    """
    if bool(skus) == is_all:
        raise click.UsageError("Name the SKUs, or give --all.")
    result = resync_skus(run, None if is_all else resolve_sku_spellings(run, skus))
    click.echo(
        f"The next drain makes {format_count(result.sku_count, 'SKU[s]')} equal to the feed, "
        f"and puts back {format_count(result.price_count, 'price[s]')}."
    )


if __name__ == "__main__":
    main()
