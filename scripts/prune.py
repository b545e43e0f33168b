import click

from shelfsync.commands.entry_point import record_run
from shelfsync.commands.maintenance.prune import prune_state
from shelfsync.store.context import RunContext


@click.command()
@record_run("prune", lock_timeout_seconds=0)
def main(run: RunContext) -> None:
    """Delete expired log lines, runs, changes, archived feed files and obsolete SKUs.

    Example: shelfsync prune
    """
    prune_state(run)


if __name__ == "__main__":
    main()
