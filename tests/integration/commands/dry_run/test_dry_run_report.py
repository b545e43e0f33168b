"""The text report and the HTML preview of a dry run."""

import math
from html import escape
from html.parser import HTMLParser

from shelfsync.commands.dry_run import outcomes
from support.harness import GROSS_PRICES_TOML, build_rows, generate_skus

HTML_INJECTION = '<script>alert(1)</script>"><img src=x onerror=alert(2)>'


class ParsedHtml(HTMLParser):
    """The start tags, each with its attributes, and the text of an HTML document."""

    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_summary_gives_the_reason_for_every_unsent_change(harness):
    skus = generate_skus(30)
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML).seed_inventory(
        **dict.fromkeys(skus, 1)
    )
    harness.write_feed(*build_rows(skus, 1, 12, "Effi"), "N1;1;5;Stine", "N2;1;5;Stine", "BAD;1;0;Cécile")
    preview_path = harness.home / "preview.html"
    stdout = harness.dry_run_pipeline("products", "--html", preview_path, exit_code=3).stdout
    preview_text = ParsedHtml(preview_path.read_text()).text
    assert "Product left waiting: the change waits for hold 1" in preview_text
    assert "0 product changes would be sent." in preview_text
    assert "  30 held: hold 1, 30 of the 30 prices of feed main would go up" in stdout
    product_heading, waiting_line, quarantined_line, collections_heading, _ = stdout.splitlines()[-5:]
    assert product_heading == "Dry run: 0 product changes would be sent."
    assert waiting_line == "  2 left waiting: the change waits for hold 1, on its feed (N1, N2)"
    assert quarantined_line == "  1 set aside: 0 is not a usable price (BAD)"
    assert collections_heading == "Dry run: 0 collections changes would be sent."


def test_preview_marks_changes_and_escapes_supplier_text(harness):
    harness.shop.add_collection("Krimi")
    rule = '[collections]\nchoices = []\n[[collections.rules]]\ncategory = "Krimi"\ncollections = ["Krimi"]'
    fields = "sku quantity price title image category condition description"
    harness.import_rows(fields, "A;1;5;Effi;;Krimi;gut;", extra_toml=rule)
    cover_url = "https://covers.example/a.jpg"
    harness.write_feed(
        "A;3;5;Effi Briest;;Krimi;gut;",
        [
            "B",
            1,
            7,
            "1 < 2 & <b",
            cover_url,
            "Krimi",
            "neu",
            f"<p>{escape(HTML_INJECTION)}</p>{HTML_INJECTION}",
        ],
    )
    preview_path = harness.home / "preview.html"
    harness.dry_run_pipeline("products", "--html", preview_path)
    html = preview_path.read_text()
    assert "<del><bdi>Effi</bdi></del> <ins><bdi>Effi Briest</bdi></ins>" in html
    assert "<del><bdi>1</bdi></del> <ins><bdi>3</bdi></ins>" in html
    document = ParsedHtml(html)
    for expected_text in (HTML_INJECTION, "7.00", "Neu", "Gut"):
        assert expected_text in document.text
    assert document.text.count("Krimi") == 2
    active_tags = [
        (tag, attributes["src"])
        for tag, attributes in document.tags
        if {"src", "href", "onerror"} & attributes.keys()
    ]
    assert active_tags == [("img", cover_url)]
    assert "script" not in dict(document.tags)


def test_new_hold_is_listed_in_full_and_an_existing_one_is_sampled(harness, monkeypatch):
    monkeypatch.setattr(outcomes, "HOLD_SAMPLE_SIZE", 10)
    skus = generate_skus(40)
    harness.write_config().seed_inventory(KEPT=1, **dict.fromkeys(skus, 1))
    harness.write_feed("KEPT;1", *build_rows(skus, 1))
    harness.run_pipelines("stock")
    harness.write_feed("KEPT;1", *build_rows(skus, 0))
    assert harness.dry_run_pipeline("stock", exit_code=3).stdout.count("(held: ") == 40
    harness.run_pipelines("stock", exit_code=3)
    harness.write_feed("KEPT;2", *build_rows(skus, 0))
    stdout = harness.dry_run_pipeline("stock", exit_code=3).stdout
    assert stdout.count("(held: ") == 10
    assert "KEPT  stock 1 → 2\n" in stdout
    assert "  40 held: hold 1, " in stdout


def test_dry_run_of_a_step_has_the_exit_code_of_the_real_step(harness):
    skus = generate_skus(40)
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).seed_inventory(**dict.fromkeys(skus, 0))
    harness.write_feed(*build_rows(skus, 1, 13))
    for command in ("fetch-feeds", "load-feeds", "mark-stock"):
        harness(command)
    harness("apply-stock", "--dry-run", exit_code=3)
    harness("apply-stock", exit_code=3)


def test_write_with_an_unknown_outcome_is_reported_as_one_to_send(harness):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    harness.write_feed("A;3")
    harness.sandbox.faults.inject_fault("5xx", math.inf, operation="StockSet")
    harness.run_pipelines("stock", exit_code=1)
    harness.sandbox.faults.clear_faults()
    assert harness.execute_sql("SELECT count(*) FROM batches") == [(1,)]
    stdout = harness("apply-stock", "--dry-run").stdout
    assert stdout == "A  stock 1 → 3\nDry run: 1 stock change would be sent.\n"
    assert harness.execute_sql("SELECT count(*) FROM batches") == [(1,)]
    assert list(harness.database_path.parent.glob("dry-run*")) == []
