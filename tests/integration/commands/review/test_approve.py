"""What `approve` prints about a hold, and how the review commands resolve SKUs."""

from support.harness import GROSS_PRICES_TOML, build_rows, generate_skus


def test_hold_summary_has_statistics_and_the_largest_changes(harness):
    skus = generate_skus(38)
    harness.write_config("sku price title", GROSS_PRICES_TOML)
    harness.seed_inventory(UP=1, DOWN=1, **dict.fromkeys(skus, 1))
    harness.write_feed(*build_rows(skus, 11, "Effi"), "UP;18;[b]Stine\x1b[2J", "DOWN;4;Cécile")
    harness.run_pipelines("prices", exit_code=3)
    heading, statistics, first_row, second_row, *other_lines = harness("approve").stdout.splitlines()
    assert heading.startswith("Hold 2 (40 price): ")
    assert statistics == "  39 up, median +10.0%, largest +80.0%; 1 down, median -60.0%, largest -60.0%"
    assert first_row == "  DOWN  price 10.00 → 4.00  Cécile  (also under hold 1)"
    assert second_row.startswith("  UP  price 10.00 → 18.00  [b]Stine")
    assert "  and 28 more: shelfsync list held --hold 2" in other_lines


def test_approving_a_bulk_hold_reports_the_changes_that_stay_held(harness):
    skus = generate_skus(39)
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(JUMP=1, **dict.fromkeys(skus, 1))
    harness.write_feed(*build_rows(skus, 11), "JUMP;45")
    harness.run_pipelines("prices", exit_code=3)
    assert "  JUMP  price 10.00 → 45.00  (also under hold 1)\n" in harness("approve").stdout
    stdout = harness("approve", "--hold", 2).stdout
    assert stdout.startswith("Released 39 price changes; the next drain run sends them. 1 stays held")


def test_median_of_two_changes_is_their_mean_and_the_sending_pipeline_is_named(harness):
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(A=1, B=1)
    harness.write_feed("A;25", "B;45")
    harness.run_pipelines("prices")
    assert "2 up, median +250.0%, largest +350.0%" in harness("approve").stdout
    assert "the next drain run sends them" in harness("approve", "--all").stdout


def test_review_commands_accept_a_sku_in_any_case_and_are_logged_under_their_own_names(harness):
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(A=1, B=1)
    harness.write_feed("A;30", "B;30")
    harness.run_pipelines("prices")
    harness("reject", "a")
    harness("approve", "b")
    harness.run_pipelines("drain")
    assert harness.get_prices() == {"A": "10.00", "B": "30.00"}
    assert harness("retry", "a").stdout.startswith("1 will be tried again")
    assert {("approve",), ("reject",), ("retry",)} <= set(harness.execute_sql("SELECT script FROM runs"))


def test_ambiguous_sku_matches_no_held_change_but_all_writes(harness):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).seed_inventory(Ab=2, aB=2)
    harness.write_feed("Ab;1;30", "aB;1;30")
    harness.run_pipelines("stock", "prices")
    assert "SKU 'ab'" in harness("approve", "ab", exit_code=2).stderr
    stdout = harness("changes", "--sku", "ab", "--csv").stdout
    assert '"Ab"' in stdout and '"aB"' in stdout
