import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.pause import resume_feed
from shelfsync.store.context import RunContext


@click.command()
@click.argument("feed_name", metavar="FEED")
@record_run("resume")
def main(run: RunContext, feed_name: str) -> None:
    """Put a paused feed's stock on sale again.

    Example: shelfsync resume main
    """
    click.echo(resume_feed(run, feed_name))


if __name__ == "__main__":
    main()
