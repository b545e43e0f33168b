"""The HTML page that `report` writes."""

import json
import stat
import time
from html.parser import HTMLParser

from shelfsync.core import clock
from shelfsync.sandbox.orders import place_customer_order
from support.harness import SECONDS_PER_DAY
from support.sales_harness import SILENT_SUCCESS

MARKUP = """<img src="x.png"><script>alert(1)</script> {{ 7 * 7 }} &amp;"""


class ParsedPage(HTMLParser):
    """The tag names, attribute names and table rows of an HTML file."""

    def __init__(self, path):
        super().__init__()
        self.source = path.read_text()
        self.tags, self.attributes, self.rows = set(), set(), [[]]
        self._is_in_row = False
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        if tag == "tr":
            self.rows.append([])
            self._is_in_row = True

    def handle_endtag(self, tag):
        self._is_in_row &= tag != "tr"

    def handle_data(self, text):
        if self._is_in_row and text.strip():
            self.rows[-1].append(text.strip())


def test_report_shows_the_figures_escapes_text_and_loads_nothing(harness):
    harness.shop.add_product("A", 100, title=MARKUP, price="21.40")
    harness.shop.add_product("B", 100, title="At a loss", price="10.70")
    harness.shop.add_product("C", 100, title="In the shop only", price="10.70")
    harness.insert_variant("A", cost=1500, feed="north")
    harness.insert_variant("B", cost=1100, feed="south")
    harness.link_variant("A", 1, collections_json='["1", "2"]')
    harness.execute_sql(
        "INSERT INTO meta VALUES ('collection_titles', ?)", json.dumps({"1": "Krimi", "2": MARKUP})
    )
    place_customer_order(harness.shop, {"A": 60, "B": 1, "C": 2})
    place_customer_order(harness.shop, {"A": 1}, currency="CHF")
    place_customer_order(harness.shop, {"B": 50}, created_at=time.time() - 400 * SECONDS_PER_DAY)
    harness("pull-orders")

    assert harness("report") == SILENT_SUCCESS

    page = ParsedPage(harness.state_directory / "report.html")
    for expected_row in (
        ["Revenue", "1,230.00"],
        ["Margin", "299.00"],
        ["north", "60", "1,200.00", "300.00", "25.0%"],
        ["south", "1", "10.00", "-1.00", "-10.0%"],
        ["In no feed", "2", "20.00", "unknown", "–"],
        ["Krimi", "60", "1,200.00", "300.00", "25.0%"],
        [MARKUP, "60", "1,200.00", "300.00", "25.0%"],
        [MARKUP, "A", "60", "1,200.00", "300.00", "25.0%"],
        ["north", "1", "20.00", "5.00", "25.0%"],
    ):
        assert expected_row in page.rows
    assert "Sales in EUR" in page.source and "Sales in CHF" in page.source
    assert "20.00 of the revenue has no known cost" in page.source
    assert not page.tags & {"script", "img", "link"} and not page.attributes & {"src", "href"}
    assert "url(" not in page.source and "@import" not in page.source
    assert stat.S_IMODE((harness.state_directory / "report.html").stat().st_mode) == 0o600


def test_health_section_needs_no_sales_data(harness):
    now = clock.get_now()
    for sku, status in (("A", "pending"), ("B", "set_aside")):
        harness.insert_variant(sku)
        harness.execute_sql(
            """INSERT INTO queue
               (resource_type, subject_type, subject_id, sku, desired_value, base_status, queued_at)
               VALUES ('stock', 'variant', ?, ?, '{}', ?, ?)""",
            sku,
            sku,
            status,
            clock.get_cutoff(hours=5),
        )
    for outcome in ("done", "done", "rejected", "unknown"):
        harness.execute_sql(
            "INSERT INTO changes VALUES (NULL, ?, NULL, 'A', 'stock', NULL, '{}', ?, '')", now, outcome
        )
    for finished_at, exit_code in ((clock.get_cutoff(days=3), 0), (now, 3), (None, None)):
        harness.execute_sql(
            "INSERT INTO runs VALUES (NULL, 'stock', NULL, ?, ?, ?)",
            clock.get_cutoff(days=3),
            finished_at,
            exit_code,
        )
    harness.execute_sql("INSERT INTO log VALUES (NULL, ?, 'error', NULL, 'load_feeds', NULL, ?)", now, MARKUP)

    harness("report", "--output", harness.home / "health.html")

    page = ParsedPage(harness.home / "health.html")
    assert ["stock", "1", "5 hours", "0", "0", "1"] in page.rows
    assert ["stock", "3", "1", "1", "3 days ago"] in page.rows
    assert [now[:16], "load_feeds", MARKUP, "1"] in page.rows
    assert f"{now[:10]}, 1 rejected, 2 stock" in page.source
    assert "No orders have been pulled yet" in page.source
    assert not (harness.state_directory / "sales.db").exists()


def test_report_does_not_list_its_own_pipeline_as_unfinished(harness):
    for finished_at, exit_code in ((clock.get_cutoff(days=1), 0), (None, None)):
        harness.execute_sql(
            "INSERT INTO runs VALUES (NULL, 'sales', NULL, ?, ?, ?)",
            clock.get_cutoff(days=1),
            finished_at,
            exit_code,
        )

    harness.extra_env = {"SHELFSYNC_PIPELINE": "sales"}
    harness("report")

    assert ["sales", "1", "0", "0", "24 hours ago"] in ParsedPage(
        harness.state_directory / "report.html"
    ).rows


def test_output_cannot_overwrite_the_database(harness):
    assert (
        ".html file"
        in harness("report", "--output", harness.state_directory / "shelfsync.db", exit_code=2).stderr
    )
    assert harness.execute_sql("SELECT script FROM runs")[-1:] == [("report",)]
