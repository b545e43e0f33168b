from functools import partial

import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.feed_options import feed_option, purpose_option
from shelfsync.feeds.load import find_archived_file, load_feed, refresh_unused_cells, reload_archived_file
from shelfsync.feeds.load_attempts import supervise_loads
from shelfsync.feeds.runner import run_for_each_feed, select_feeds, select_price_feeds_for_stock
from shelfsync.offers.matching.update import match_loaded_items
from shelfsync.store.context import RunContext


@click.command()
@purpose_option
@feed_option
@click.option(
    "--file", metavar="KEPT", help="Load this file from state/feeds again, even if it looks cut off."
)
@click.option("--unused-cells", is_flag=True, help="Only bring the columns that nothing uses up to date.")
@record_run("load_feeds")
def main(
    run: RunContext, purpose: str | None, only: str | None, file: str | None, unused_cells: bool
) -> None:
    """Read the fetched files, and store the rows that have changed.

    Example: shelfsync load-feeds --feed main
    """
    names = select_feeds(run, purpose, only) + (
        select_price_feeds_for_stock(run, only) if purpose == "stock" else []
    )
    if file is None:
        step = refresh_unused_cells if unused_cells else load_feed
        run_for_each_feed(run, names, partial(step, on_load=match_loaded_items))
    else:
        name, path = find_archived_file(run, names, file)
        run_for_each_feed(run, [name], partial(reload_archived_file, path=path, on_load=match_loaded_items))


if __name__ == "__main__":
    supervise_loads()
    main()
