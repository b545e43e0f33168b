import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.reports.sku_resolution import resolve_sku_spellings
from shelfsync.commands.review.hold_review import HoldFilter, show_open_holds
from shelfsync.commands.review.order_review import review_named_orders, show_held_orders
from shelfsync.commands.review.reject import reject_changes
from shelfsync.store.context import RunContext


@click.command()
@click.argument("names", metavar="[SKU | ORDER]...", nargs=-1)
@click.option("--hold", "hold_ids", type=int, multiple=True, help="Reject the changes of this hold.")
@click.option("--all", "select_all", is_flag=True, help="Reject all changes last listed.")
@record_run("reject")
def main(run: RunContext, names: tuple[str, ...], hold_ids: tuple[int, ...], select_all: bool) -> None:
    """Reject held changes: keep the shop's value until the feed's value changes.

    With an order's name, such as '#1042', its held or else its unsent lines are left to the merchant.

    Example: shelfsync reject --hold 3
    """
    skus = review_named_orders(run, names, is_approved=False)
    if skus or hold_ids or select_all:
        reject_changes(run, HoldFilter(resolve_sku_spellings(run, skus), hold_ids))
    if names or hold_ids or select_all:
        return
    held_order_count = show_held_orders(run)
    if show_open_holds(run):
        click.echo("To reject them: shelfsync reject --hold ID, shelfsync reject SKU, or --all.")
    else:
        click.echo("Nothing else is held." if held_order_count else "Nothing is held.")


if __name__ == "__main__":
    main()
