import click

from shelfsync.commands.entry_point import record_run
from shelfsync.store.context import RunContext


@click.command()
@click.option(
    "--reask",
    is_flag=True,
    help="Discard the classifier's predictions, and request stale or failed model answers again.",
)
@record_run("mark_collections", lock_timeout_seconds=0)
def main(run: RunContext, reask: bool) -> None:
    """Assign each book to collections: by rule, by the local classifier, or by the language model.

    Example: shelfsync mark-collections --reask
    """
    settings = run.config.collections
    if settings is None:
        return
    # Lazy imports: a run without [collections] does not need `requests`.
    from shelfsync.reconcile.ensure_snapshot import ensure_current_snapshot
    from shelfsync.reconcile.load_check import LoadChecker
    from shelfsync.resources.collections.mark import mark_collections

    ensure_current_snapshot(run)
    LoadChecker(run).check_loads()
    mark_collections(run, settings, should_reclassify=reask)


if __name__ == "__main__":
    main()
