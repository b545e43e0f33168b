import sys

import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.reports.sku_resolution import resolve_sku_spellings
from shelfsync.commands.review.approve import approve_changes
from shelfsync.commands.review.hold_review import HoldFilter, apply_review_action, show_open_holds
from shelfsync.commands.review.order_review import review_named_orders, show_held_orders
from shelfsync.store.context import RunContext


@click.command()
@click.argument("names", metavar="[SKU | ORDER]...", nargs=-1)
@click.option("--hold", "hold_ids", type=int, multiple=True, help="Release the changes of this hold.")
@click.option(
    "--all", "select_all", is_flag=True, help="Release all changes last listed, except sold copies."
)
@click.option("--supplier", help="With an order: the supplier to send its refused lines to.")
@record_run("approve")
def main(
    run: RunContext, names: tuple[str, ...], hold_ids: tuple[int, ...], select_all: bool, supplier: str | None
) -> None:
    """List the open holds, or release held changes: by SKU, by hold, or all.

    After a listing, only the listed values are released. A held order is released only by its name, such as
    '#1042', or by its reference.

    Example: shelfsync approve --hold 3
    """
    skus = review_named_orders(run, names, is_approved=True, supplier=supplier)
    hold_filter = HoldFilter(resolve_sku_spellings(run, skus), hold_ids)
    if skus or hold_ids or select_all:
        apply_review_action(run, hold_filter, approve_changes)
    if names or hold_ids or select_all:
        return
    held_order_count = show_held_orders(run)
    held_count = show_open_holds(run)
    is_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if not held_count:
        click.echo("Nothing else is held." if held_order_count else "Nothing is held.")
    elif is_terminal and click.confirm(f"Release these {held_count:,}, except sold copies?"):
        apply_review_action(run, hold_filter, approve_changes)
    else:
        click.echo("To release them: shelfsync approve --hold ID, shelfsync approve SKU, or --all.")
        click.echo("To keep the shop's values: shelfsync reject, with the same arguments.")


if __name__ == "__main__":
    main()
