"""Reports a price rule or sale that tests a column which its feeds lack."""

from shelfsync.core.errors import EXIT_MISCONFIGURED
from shelfsync.offers.view import open_feed_views
from shelfsync.store.context import RunContext


def report_missing_rule_columns(run: RunContext) -> None:
    """Log an error for each tested column that no feed in the rule's scope has.

    The rows that reach such a test have no price, which also blocks their increases.
    """
    settings = run.config.prices
    if not (settings and settings.get_rule_columns()):
        return
    views = open_feed_views(run.db, run.config)
    for subject, tests in settings.get_tests_by_name().items():
        feed_names = [name for name in run.config.get_feeds_with_field("price") if tests.feed in (None, name)]
        if not feed_names or not all(name in views for name in feed_names):
            continue
        for header in tests.columns:
            if not any(views[name].has_column(header) for name in feed_names):
                run.log.error(
                    f"{subject.capitalize()} tests the column {header!r}, which feed "
                    f"{' and '.join(feed_names)} lacks: check its spelling. "
                    "The rows that it applies to get no price and no further stock.",
                    EXIT_MISCONFIGURED,
                )
