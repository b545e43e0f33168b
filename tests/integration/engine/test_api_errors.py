"""Changes that Shopify refuses."""


def test_refusals_with_the_same_code_are_grouped_although_their_messages_differ(harness):
    harness.write_config().seed_inventory(A=1, B=1)
    for sku in "AB":
        harness.shop.edit_sku(sku, quantity_error=f"Item {sku} cannot be changed")
    harness.write_feed("A;2", "B;2")
    harness.run_pipelines("stock")
    assert [failure["count"] for failure in harness.get_status()["failures"]] == [2]
