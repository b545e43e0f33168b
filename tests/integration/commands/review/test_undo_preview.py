"""`undo` without a run, and with `--dry-run`."""


def test_undo_lists_the_price_runs_and_its_dry_run_writes_nothing(harness):
    assert "No run" in harness.write_config()("undo").stdout
    harness.import_rows("sku quantity price title", "A;2;10,99;Effi Briest", "B;1;5;Stine")
    harness.write_feed("A;2;12;Effi Briest", "B;1;5;Stine")
    harness.run_pipelines("prices")
    run_id, *_, price_count, increase_count, decrease_count = harness("undo").stdout.splitlines()[1].split()
    assert (price_count, increase_count, decrease_count) == ("1", "1", "0")
    stdout = harness("undo", run_id, "--dry-run").stdout
    assert stdout.startswith("A  price 12.00 → 10.99  Effi Briest\nDry run: 1 price would be ")
    assert harness.is_noop_run("drain", "prices")
    assert harness.get_status()["failures"] == []
