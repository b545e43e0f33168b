import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.feed_options import feed_option, purpose_option
from shelfsync.feeds.background import fetch_feeds_concurrently
from shelfsync.feeds.fetch import fetch_feeds_sequentially
from shelfsync.feeds.runner import select_feeds, select_price_feeds_for_stock
from shelfsync.store.context import RunContext


@click.command()
@purpose_option
@feed_option
@record_run("fetch_feeds")
def main(run: RunContext, purpose: str | None, only: str | None) -> None:
    """Get each feed's file from its source, and keep it if it is new.

    Example: shelfsync fetch-feeds --for stock
    """
    # A dry run's state is gone before a later run could load anything from it.
    is_hurried = purpose == "stock" and run.log.pipeline and not run.home.is_dry_run
    fetch = fetch_feeds_concurrently if is_hurried else fetch_feeds_sequentially
    fetch(run, select_feeds(run, purpose, only))
    if purpose == "stock":
        fetch(run, select_price_feeds_for_stock(run, only))


if __name__ == "__main__":
    main()
