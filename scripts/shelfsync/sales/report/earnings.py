"""Queries the report's sales figures. Amounts are in cents, and are never summed across currencies."""

import sqlite3
from datetime import UTC, date, datetime
from typing import NamedTuple

from shelfsync.db.database import open_transaction
from shelfsync.sales.records import get_last_pull_time
from shelfsync.store import meta

MAX_RANKING_ROWS = 10
_NO_LIMIT = -1
_SUM_COLUMNS = """sum(units) AS units, sum(revenue) AS revenue, sum(margin) AS margin,
    coalesce(sum(revenue) FILTER (WHERE margin IS NOT NULL), 0) AS costed_revenue"""

ReportRows = list[sqlite3.Row]


class CurrencyEarnings(NamedTuple):
    """The sales in one currency. Each row has the columns of `_SUM_COLUMNS`."""

    currency_code: str
    total: sqlite3.Row
    # From the first month with a sale on. A later month without sales has None.
    totals_by_month: dict[str, sqlite3.Row | None]
    suppliers: ReportRows
    collections: ReportRows
    best_sellers: ReportRows


class EarningsReport(NamedTuple):
    """The data for earnings.html."""

    currencies: list[CurrencyEarnings]
    payments: ReportRows
    orders_pulled_at: str | None
    payments_pulled_at: str | None
    has_full_order_history: bool


def build_earnings_report(db: sqlite3.Connection, month_count: int) -> EarningsReport:
    """Return the figures of the last `month_count` calendar months from the sales database `db`."""
    months = list_recent_months(datetime.now(UTC), month_count)
    with open_transaction(db, "DEFERRED"):
        # The view parses every order's JSON, so it is evaluated only once.
        db.execute("CREATE TEMP TABLE period_sales AS SELECT * FROM sales WHERE sold_at >= ?", (months[0],))
        currency_rows = db.execute(
            "SELECT currency FROM period_sales GROUP BY 1 ORDER BY count(*) DESC, 1"
        ).fetchall()
        payments = db.execute(
            """SELECT currency, is_test, substr(paid_at, 1, 7) AS month, count(*) AS charge_count,
                      sum(amount) AS amount, sum(refunded) AS refunded, sum(net) AS net
               FROM payments WHERE paid_at >= ? GROUP BY 1, 2, 3 ORDER BY 1, 2, 3""",
            (months[0],),
        ).fetchall()
        return EarningsReport(
            currencies=[_build_currency_earnings(db, currency, months) for (currency,) in currency_rows],
            payments=payments,
            orders_pulled_at=get_last_pull_time(db, "shopify"),
            payments_pulled_at=get_last_pull_time(db, "stripe"),
            has_full_order_history=meta.get_value(db, "sees_all_orders") is not False,
        )


def list_recent_months(today: date, month_count: int) -> list[str]:
    """Return the `month_count` months up to that of `today` as YYYY-MM, oldest first."""
    end_index = today.year * 12 + today.month
    return [f"{index // 12}-{index % 12 + 1:02}" for index in range(end_index - month_count, end_index)]


def _build_currency_earnings(db: sqlite3.Connection, currency: str, months: list[str]) -> CurrencyEarnings:
    def sum_sales_by(name_expression: str, join_clause: str = "", limit: int = _NO_LIMIT) -> ReportRows:
        """Return the sums for each value of `name_expression`, highest revenue first."""
        return db.execute(
            f"""SELECT {name_expression} AS name, {_SUM_COLUMNS} FROM period_sales {join_clause}
                WHERE currency = ? GROUP BY name ORDER BY sum(revenue) DESC, name LIMIT ?""",
            (currency, limit),
        ).fetchall()

    total = db.execute(
        f"""SELECT count(DISTINCT order_id) AS order_count, {_SUM_COLUMNS}
            FROM period_sales WHERE currency = ?""",
        (currency,),
    ).fetchone()
    best_sellers = db.execute(
        f"""SELECT title AS name, sku, {_SUM_COLUMNS},
                group_concat(DISTINCT ' ' || supplier || ' ' || nullif(supplier_sku, sku)) AS article_numbers
            FROM period_sales WHERE currency = ?
            GROUP BY coalesce(sku, title) HAVING sum(units) > 0
            ORDER BY sum(units) DESC, sum(revenue) DESC, 1 LIMIT ?""",
        (currency, MAX_RANKING_ROWS),
    ).fetchall()
    rows_by_month = {row["name"]: row for row in sum_sales_by("substr(sold_at, 1, 7)")}
    first_month = min(rows_by_month)
    chart_months = sorted(month for month in {*months, *rows_by_month} if month >= first_month)
    return CurrencyEarnings(
        currency_code=currency,
        total=total,
        totals_by_month={month: rows_by_month.get(month) for month in chart_months},
        suppliers=sum_sales_by("supplier"),
        collections=sum_sales_by("collection", "LEFT JOIN sku_collections USING (sku)", MAX_RANKING_ROWS),
        best_sellers=best_sellers,
    )
