"""Provides an apply step's context: the real one, or one that simulates writes on a copy of the state."""

import copy
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import click

from shelfsync.db.database import open_database
from shelfsync.store import dry_run_state
from shelfsync.store.context import ReadContext, RunContext
from shelfsync.store.resource_types import ResourceType
from shelfsync.store.run_log import RunLog


@contextmanager
def open_apply_context(
    run: RunContext, resource_type: ResourceType[Any] | None, *, is_dry_run: bool = False
) -> Iterator[RunContext]:
    """Yield the context in which to apply the changes of `resource_type`.

    With `is_dry_run`, yield a context on a temporary copy of the state, and print the report afterwards.
    A step of a pipeline's dry run already works on a copy, and the pipeline prints the report.
    """
    if run.home.is_dry_run:
        dry_run_state.record_dry_run_step(run.db, run.log.run_id, resource_type)
    if run.home.is_dry_run or not is_dry_run:
        yield run
        return
    from shelfsync.commands.dry_run.state_copy import copy_state_for_dry_run
    from shelfsync.commands.dry_run.text_report import format_dry_run_report

    home = copy.copy(run.home)
    home.state_directory = copy_state_for_dry_run(run.db, run.home.state_directory)
    home.is_dry_run = True
    try:
        with closing(open_database(home.database_path, is_durable=False)) as db:
            log = RunLog(db, home, run.log.script, is_verbose=run.log.is_interactive)
            dry_run_state.record_dry_run_step(db, log.run_id, resource_type)
            yield RunContext(home, run.config, db, log)
            context = ReadContext(home, run.config, db)
            for line in format_dry_run_report(context, include_all_resource_types=False):
                click.echo(line)
            run.log.exit_code = log.exit_code
    finally:
        shutil.rmtree(home.state_directory)
