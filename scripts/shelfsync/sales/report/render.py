"""Renders the report. Its charts are plain HTML and CSS, so the page has no script and loads nothing."""

from collections import Counter
from datetime import date
from decimal import Decimal
from pathlib import Path

from shelfsync.core import clock
from shelfsync.core.errors import ConfigError
from shelfsync.core.plurals import format_count, inflect_words
from shelfsync.sales.database import get_sales_database_path, open_sales_database
from shelfsync.sales.report.earnings import build_earnings_report
from shelfsync.sales.report.health import build_health_report
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import WRITTEN_TYPES


def write_report(run: RunContext, output_path: Path, month_count: int) -> None:
    """Write the HTML report to `output_path`, with the sales of the last `month_count` months."""
    from shelfsync.commands.reports.html_templates import create_template_environment

    if output_path.suffix not in (".html", ".htm") or not output_path.parent.is_dir():
        raise ConfigError(f"--output is {output_path}, but must be an .html file in an existing directory.")
    earnings = None
    if get_sales_database_path(run.home).exists():
        with open_sales_database(run.home) as db:
            earnings = build_earnings_report(db, month_count)
    environment = create_template_environment(__file__)
    environment.filters.update(
        format_age=format_age,
        format_bar_length=format_bar_length,
        format_count=format_count,
        format_integer="{:,.0f}".format,
        format_money=format_money,
        format_month=format_month,
        format_ratio=format_ratio,
        inflect_words=inflect_words,
        sum_counts=Counter.total,
    )
    html = environment.get_template("page.html").render(
        now=clock.get_now(),
        earnings=earnings,
        health=build_health_report(run),
        resource_types=list(WRITTEN_TYPES),
    )
    # Replace the file atomically, so that a reader never sees a partial page.
    temporary_path = output_path.with_name(f".{output_path.name}.part")
    temporary_path.write_text(html, "utf-8")
    temporary_path.replace(output_path)


def format_money(cents: int | None) -> str:
    """Format `cents` as 1,234.50, and None as "unknown"."""
    return "unknown" if cents is None else f"{Decimal(cents).scaleb(-2):,}"


def format_month(month: str) -> str:
    """Format 2027-01 as Jan 2027."""
    return f"{date.fromisoformat(f'{month}-01'):%b %Y}"


def format_ratio(numerator: int | None, denominator: int) -> str:
    """Format a ratio as a percentage, or as a dash if it is undefined."""
    return "–" if numerator is None or denominator <= 0 else f"{numerator / denominator:.1%}"


def format_bar_length(value: int | None, max_value: int) -> str:
    """Return the CSS length of a chart's bar. An unknown or negative `value` has no bar."""
    if value is None or value <= 0 or max_value <= 0:
        return "0"
    return f"{min(value / max_value, 1):.2%}"


def format_age(timestamp: str) -> str:
    """Format the time elapsed since `timestamp` in minutes, hours or days."""
    minutes = max(int(clock.get_age(timestamp).total_seconds()) // 60, 0)
    if minutes < 120:
        return f"{minutes} min"
    hours = minutes // 60
    return f"{hours} hours" if hours < 48 else f"{hours // 24} days"
