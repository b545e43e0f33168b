"""Commands that read the prices pipeline's own row in `runs`, which only a real process records."""

from support.harness import GROSS_PRICES_TOML, build_rows
from support.price_harness import seed_priced_shop, sync_prices


def test_undo_of_a_pipeline_run_skips_a_superseded_price_and_restores_compare_at(harness):
    harness.write_config("sku price compare_at", GROSS_PRICES_TOML).seed_inventory(A=1)
    harness.shop.add_product("B", 1, compare_at="15.00")
    harness.write_feed("A;11;", "B;11;")
    harness.run_process("prices.sh")
    ((pipeline_run_id,),) = harness.execute_sql("SELECT id FROM runs WHERE script IS NULL")
    sync_prices(harness, "A;12;", "B;11;")
    harness("undo", pipeline_run_id)
    assert harness.get_prices() == {"A": "12.00", "B": "10.00"}
    assert harness.shop.get_compare_at_price("B") == 15


def test_status_succeeds_once_a_bulk_hold_is_approved_and_drained(harness):
    skus = seed_priced_shop(harness, 25)
    harness.write_feed(*build_rows(skus, 12))
    harness.run_process("prices.sh", exit_code=3)
    harness("status", exit_code=3)
    harness.approve_all()
    harness.run_pipelines("drain")
    assert set(harness.get_prices().values()) == {"12.00"}
    harness("status", exit_code=0)
