"""The price conversions of version 3, for each text format that release 0.2 can store."""

import pytest

from shelfsync.model.prices import RejectedPrice
from support.price_harness import get_shown_prices, seed_priced_shop, set_manual_price, sync_prices


@pytest.fixture
def database_format():
    return 2


def upgrade_database(home):
    home.upgrade()
    home("status", exit_code=None)


@pytest.mark.parametrize(
    ("old_text", "expected"),
    [
        ("1200/", RejectedPrice(1200)),
        ("1200/0", RejectedPrice(1200, 0)),
        ("1200/2000/500", RejectedPrice(1200, 2000, 500)),
        ("1200/None/500", RejectedPrice(1200, None, 500)),
        ("1200/2000/None", RejectedPrice(1200, 2000, 0)),
    ],
)
def test_rejected_price_becomes_json_and_the_view_keeps_its_text(home, old_text, expected):
    home.write_config()
    home.execute_sql("INSERT INTO variants (sku, price_undone) VALUES ('A', ?), ('B', NULL)", old_text)
    upgrade_database(home)
    assert home.execute_sql("SELECT rejected_price FROM variants") == [(expected.to_json(),), (None,)]
    assert [home.query_item(sku, "price_undone") for sku in "AB"] == [old_text, None]


def test_undo_records_move_from_meta_to_their_table(home):
    home.write_config().execute_sql("INSERT INTO meta VALUES ('undo_of:12', '9')")
    upgrade_database(home)
    assert home.execute_sql("SELECT run_id, undone_run_id FROM undos") == [(12, 9)]
    assert home.execute_sql("SELECT key FROM meta WHERE key GLOB 'undo_of:*'") == []


def test_price_history_is_built_from_the_changes_and_manual_prices(home):
    skus = seed_priced_shop(home, 4, "sku price sale_price")
    sync_prices(home, "S000;8;", "S001;9;", "S002;9;", "S003;10;")
    set_manual_price(home, "S001", "8.50")
    set_manual_price(home, "S002", "9.50")
    sync_prices(home, "S000;12;", "S001;12;", "S002;9;", "S003;10;7")
    home.run_pipelines("nightly")
    home.advance_clock(1)
    upgrade_database(home)

    prices_by_sku = {
        sku: [
            price
            for (price,) in home.execute_sql(
                "SELECT price FROM price_history WHERE sku = ? ORDER BY until NULLS LAST, since NULLS FIRST",
                sku,
            )
        ]
        for sku in skus
    }
    assert prices_by_sku == {
        "S000": [1000, 800, 1200],
        "S001": [1000, 900, 850, 1200],
        "S002": [1000, 900, 950],
        "S003": [1000, 700],
    }
    sync_prices(home, "S000;12;7", "S001;12;7", "S002;9;7", "S003;10;7")
    expected = ["7.00 was 8.00", "7.00 was 8.50", "7.00 was 9.00", "7.00 was 10.00"]
    assert get_shown_prices(home, *skus) == expected
