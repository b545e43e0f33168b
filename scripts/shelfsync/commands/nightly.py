"""The steps of `mark-drift` that follow the nightly snapshot, across all resources."""

import click

from shelfsync.commands.reports import routing_report
from shelfsync.commands.reports.event_digest import format_digest_lines
from shelfsync.commands.reports.health import format_item_problem_summary
from shelfsync.core import clock
from shelfsync.core.locks import acquire_lock
from shelfsync.db.database import open_transaction
from shelfsync.engine import pending
from shelfsync.offers.view import open_feed_views
from shelfsync.reconcile.ensure_snapshot import ensure_current_snapshot
from shelfsync.reconcile.storefront_export import refresh_draft_variants, refresh_storefront_products
from shelfsync.resources.products.archive import archive_discontinued_products
from shelfsync.resources.publication.mark import mark_product_publication
from shelfsync.resources.stock import reservation_holds
from shelfsync.resources.stock.mark import mark_stock
from shelfsync.store import meta, storefront
from shelfsync.store.context import RunContext
from shelfsync.store.run_log import sanitize_line

MARK_LOCK_TIMEOUT_SECONDS = 240
# The key in `meta` for the end of the period that the last digest covered.
_DIGEST_END_KEY = "digest_until"


def run_nightly_tasks(run: RunContext) -> None:
    """Mark stock, discontinued products and sold-out products, requeue API errors, and print the digest."""
    db = run.db
    with acquire_lock(run.home.state_directory, "mark_stock", MARK_LOCK_TIMEOUT_SECONDS):
        mark_stock(run, ensure_current_snapshot)
    with open_transaction(db):
        reservation_holds.hold_overdue_reservations(run)
        # While a feed is not loaded, its products would look discontinued.
        if open_feed_views(db, run.config).keys() == run.config.feeds.keys():
            archive_discontinued_products(run)

    # The summary includes the API errors, so it must precede their requeueing.
    if summary := format_item_problem_summary(db, run.config):
        run.log.notice(summary)
    pending.requeue_api_errors(db)
    _print_digest(run)

    previously_hidden_ids = storefront.list_hidden_product_ids(db)
    refresh_storefront_products(run)
    refresh_draft_variants(run)
    mark_product_publication(run, previously_hidden_ids)


def _print_digest(run: RunContext) -> None:
    """Print the events since the last digest. They are not problems, so they go to standard output."""
    now, start_time = clock.get_now(), meta.get_value(run.db, _DIGEST_END_KEY)
    if not start_time or start_time > now:
        start_time = clock.get_cutoff(days=1)
    for line in format_digest_lines(run, start_time):
        click.echo(line)
    for line in routing_report.iter_digest_lines(run.db, start_time):
        click.echo(sanitize_line(line))
    meta.set_value(run.db, _DIGEST_END_KEY, now)
