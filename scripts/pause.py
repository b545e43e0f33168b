import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.pause import pause_feed
from shelfsync.store.context import RunContext


@click.command()
@click.argument("feed_name", metavar="FEED")
@record_run("pause")
def main(run: RunContext, feed_name: str) -> None:
    """Take a feed's stock off sale until it is resumed.

    Example: shelfsync pause main
    """
    click.echo(pause_feed(run, feed_name))


if __name__ == "__main__":
    main()
