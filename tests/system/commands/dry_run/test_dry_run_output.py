"""Dry runs of the real pipeline scripts."""

from support.harness import GROSS_PRICES_TOML, build_rows, generate_skus


def test_run_writes_the_preview_and_stocks_new_products_despite_an_idle_lock_file(harness):
    harness.import_rows("sku quantity price title", "A;1;5;Effi")
    (harness.home / "state" / "locks" / "products.pipeline.lock").touch()
    harness.write_feed("A;1;5;Effi", "B;2;5;Stine")
    preview_path = harness.home / "a preview.html"
    harness.sandbox.clear_requests()
    result = harness.run_process("run", "products", "--dry-run", "--html", str(preview_path))
    assert "B  stock 0 → 2\n" in result.stdout
    assert "Stine" in preview_path.read_text()
    assert harness.sandbox.write_requests == []


def test_html_option_requires_a_dry_run_and_an_html_file(harness):
    harness.write_config()
    for options in (
        ["--html", str(harness.home / "preview.html")],
        ["--dry-run", "--html", str(harness.home / "shelfsync.toml")],
    ):
        stderr = harness.run_process("stock.sh", *options, exit_code=2).stderr
        assert stderr.startswith("shelfsync run stock: --html ")


def test_pipeline_reports_a_new_hold_and_exits_with_3(harness):
    skus = generate_skus(40)
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).seed_inventory(**dict.fromkeys(skus, 1))
    harness.write_feed(*build_rows(skus, 1, 10))
    harness.run_pipelines("stock")
    harness.write_feed(*build_rows(skus, 0, 10))
    assert harness.run_process("stock.sh", "--dry-run", exit_code=3).stdout.count("(held: ") == 40
