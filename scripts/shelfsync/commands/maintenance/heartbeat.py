"""Records a pipeline's start and end in `runs`, and reports them to the monitor."""

from contextlib import closing

from shelfsync.commands.maintenance.monitor import EXIT_CODE_DESCRIPTIONS, PingResult, send_ping
from shelfsync.commands.reports.feed_staleness import iter_stale_feed_alerts
from shelfsync.commands.stock_config import load_stock_config, report_invalid_sections
from shelfsync.config.load import load_config
from shelfsync.core import clock
from shelfsync.core.errors import EXIT_ACTION_REQUIRED, EXIT_FAILED, ConfigError
from shelfsync.core.home import Home
from shelfsync.core.locks import LockTimeoutError, get_lock_path
from shelfsync.db.database import open_database
from shelfsync.db.sql import Db
from shelfsync.store import pipeline_runs, status_queries
from shelfsync.store.context import RunContext
from shelfsync.store.run_log import RunLog
from shelfsync.store.stored_matching import apply_stored_matching


def record_pipeline_event(home: Home, pipeline: str, event: str, killed_step: str | None) -> int:
    """Record `event`, ping the pipeline's monitor, and return the pipeline's exit code.

    `event` is "start", the worst exit code of the steps, "late" (the deadline has passed) or "stuck" (an
    earlier run still holds the lock). The monitor is notified of a failure even if the database has failed.
    """
    url_variable = f"HEARTBEAT_URL_{pipeline.upper()}"
    is_ping_attempted = False
    try:
        with closing(open_database(home.database_path)) as db:
            log = RunLog(db, home, f"heartbeat {event if event in ('start', 'stuck') else 'end'}")
            has_ended = _record_event(db, home, log, pipeline, event, killed_step)
            is_ping_attempted = True
            is_start = not (has_ended or log.exit_code)
            ping_result = send_ping(home.get_secret(url_variable), None if is_start else log.exit_code)
            if ping_result is PingResult.INVALID_URL and has_ended:
                log.reminder(
                    f"{url_variable} matches no active check, so no one would be alerted if this pipeline "
                    "stopped. Copy the URL from the monitor again, and check that the monitor is reachable."
                )
            elif ping_result is not PingResult.ACCEPTED:
                log.warning(f"The monitor did not accept the heartbeat: check {url_variable}.")
            log.finish_run()
            return log.exit_code
    finally:
        if not is_ping_attempted:
            send_ping(home.get_secret(url_variable), EXIT_FAILED)


def _record_event(
    db: Db, home: Home, log: RunLog, pipeline: str, event: str, killed_step: str | None
) -> bool:
    """Write `event` to `runs` and `log`, and return whether it ends the pipeline's run."""
    if event == "start":
        pipeline_runs.record_pipeline_start(db, pipeline)
    try:
        config = load_stock_config(home, db) if pipeline == "stock" else load_config(home.config_file)
        run = RunContext(home, apply_stored_matching(db, config), db, log)
        _log_event_errors(run, pipeline, event)
        # An error at the start would end the pipeline before it has sent its zeros.
        if event != "start":
            report_invalid_sections(run)
    except ConfigError as error:
        log.error(str(error), error.exit_code)
    if killed_step:
        log.error(f"{killed_step} was killed: check `dmesg` for an out-of-memory error.")
    if event == "stuck" or (event == "start" and not log.exit_code):
        return False
    if log.is_interactive and event != "start":
        log.info(_format_run_summary(db, pipeline, log.exit_code))
    pipeline_runs.record_pipeline_end(db, pipeline, log.exit_code)
    return True


def _log_event_errors(run: RunContext, pipeline: str, event: str) -> None:
    """Log the errors that `event` implies, and set the run's exit code."""
    if event == "stuck":
        lock_path = get_lock_path(run.home.state_directory, f"{pipeline}.pipeline")
        run.log.error(str(LockTimeoutError(f"{pipeline} pipeline", lock_path)))
    elif event == "late":
        run.log.error(
            f"The {pipeline} pipeline ran past its deadline and was stopped; the next run resumes the work. "
            "If it needs more time, run it manually or increase SHELFSYNC_DEADLINE_MINUTES."
        )
    elif event != "start":
        run.log.exit_code = int(event)
        if pipeline == "stock":
            for alert_key, message in iter_stale_feed_alerts(run):
                run.log.error(message, EXIT_ACTION_REQUIRED, alert_key=alert_key)


def _format_run_summary(db: Db, pipeline: str, exit_code: int) -> str:
    """Return one line with the outcome of the pipeline's current run and its SKU count for each event."""
    current_run, *_ = status_queries.get_latest_pipeline_runs(db, pipeline)
    started_at = current_run.started_at if current_run else clock.get_now()
    skus_by_event = status_queries.get_skus_by_event(db, started_at, pipeline)
    outcome = f"Ended with {exit_code}, as {EXIT_CODE_DESCRIPTIONS[exit_code]}" if exit_code else "Done"
    event_counts = ", ".join(f"{len(skus):,} {event}" for event, skus in skus_by_event.items())
    return f"{outcome}: {event_counts}."
