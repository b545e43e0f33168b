"""Reads the suppliers' new shipment files, and stores their notices."""

from typing import TYPE_CHECKING

from shelfsync.config.feeds import Feed
from shelfsync.core import clock
from shelfsync.core.errors import EXIT_ACTION_REQUIRED, ParseError, ShelfsyncError
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.core.plurals import format_count
from shelfsync.core.retries import build_retrier
from shelfsync.core.timeouts import enforce_timeout
from shelfsync.db.database import open_transaction
from shelfsync.resources.orders.notice_parsing import NoticeParser
from shelfsync.store import meta, routing, shipment_notices
from shelfsync.store.context import RunContext

if TYPE_CHECKING:
    from shelfsync.resources.orders.shipment_files import ShipmentFile

MAX_FETCH_ATTEMPTS = 3
MAX_REPORTED_PROBLEMS = 5


def mark_shipments(run: RunContext) -> None:
    """Read the files of each supplier that has been sent an order. A failure does not stop the others."""
    for supplier, feed in run.config.get_order_feeds().items():
        if feed.shipments and routing.has_supplier_orders(run.db, supplier):
            minutes = feed.shipments.fetch_minutes
            timeout_error = ShelfsyncError(
                f"it timed out: remove old files, or raise fetch_minutes = {minutes:g}"
            )
            reader = _ShipmentReader(run, supplier, feed)
            try:
                with enforce_timeout(minutes * 60, timeout_error):
                    build_retrier(run.config.shop.first_retry_seconds, MAX_FETCH_ATTEMPTS)(
                        reader.read_new_files
                    )
            except ShelfsyncError as error:
                run.log.error(f"The shipments of {supplier} were not fetched: {error}.", error.exit_code)
            reader.report_results()


class _ShipmentReader:
    """Reads the files of one supplier, and collects what cannot be read."""

    def __init__(self, run: RunContext, supplier: str, feed: Feed) -> None:
        assert feed.shipments
        self._run = run
        self._supplier = supplier
        self._feed = feed
        self._parser = NoticeParser(supplier, feed.shipments)
        self._started_at = clock.get_now()
        self._notice_count = 0
        self._problems: list[str] = []

    def read_new_files(self) -> None:
        # The readers import numpy, which a home without routing does not need.
        from shelfsync.resources.orders.shipment_files import iter_shipment_files

        run, state_key = self._run, f"shipments_version:{self._supplier}"
        # Under other settings, all files are read again.
        fingerprint = compute_fingerprint(self._feed.shipments)
        stored_fingerprint, *version = meta.get_value(run.db, state_key) or [""]
        version = version if stored_fingerprint == fingerprint else []
        timeout_seconds, has_invalid_file = run.config.shop.timeout_seconds, False
        try:
            for file in iter_shipment_files(
                run.home, self._feed, timeout_seconds, version, run.home.state_directory, self._log_warning
            ):
                self._save_notices(file)
                # An invalid file is read and reported again, until it is corrected or removed.
                has_invalid_file = has_invalid_file or bool(file.error)
                if not has_invalid_file:
                    version = file.version
        finally:
            meta.set_value(run.db, state_key, [fingerprint, *version])

    def _log_warning(self, message: str) -> None:
        self._run.log.reminder(f"For the shipments of {self._supplier}, {message}")

    def _save_notices(self, file: "ShipmentFile") -> None:
        db, notices = self._run.db, []
        if file.error:
            self._problems.append(f"a file cannot be read ({file.error})")
        for line_number, cells in file.rows:
            if cells is None:
                self._problems.append(f"line {line_number} is malformed")
                continue
            try:
                notices += self._parser.parse_row(cells)
            except ParseError as error:
                if routing.has_unshipped_lines(db, self._supplier, cells["reference"]):
                    self._problems.append(f"for {cells['reference']}, {error}")
        with open_transaction(db):
            self._notice_count += shipment_notices.save_notices(db, notices)

    def report_results(self) -> None:
        log, supplier = self._run.log, self._supplier
        if self._notice_count:
            log.info(f"{supplier} has {format_count(self._notice_count, 'new shipment notice[s]')}.")
        if references := shipment_notices.list_unknown_references(self._run.db, supplier, self._started_at):
            template = "reference[s] that shelfsync has not sent"
            log.warning(f"{supplier} reports on {format_count(len(references), template)}.")
        for problem in list(dict.fromkeys(self._problems))[:MAX_REPORTED_PROBLEMS]:
            message = f"In the shipments of {supplier}, {problem}."
            log.error(message, EXIT_ACTION_REQUIRED, alert_key=message)
