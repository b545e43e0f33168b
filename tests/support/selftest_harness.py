"""Helpers for the tests of `shelfsync selftest`."""

import re

import click

SKU = "shelfsync-selftest"


def run_selftest(harness, *arguments, exit_code=0, is_configured=False):
    """Run the selftest without waiting for asynchronous effects, and return its result."""
    return (harness if is_configured else harness.write_config())(
        "selftest", "--wait", 0, *arguments, exit_code=exit_code
    )


def snapshot_shop(shop):
    """Return a string that represents all objects in `shop`, with their ids."""
    members = [[source.selections for source in collection.sources] for collection in shop.collections]
    return repr((shop.products, shop.collections, members, shop.definitions, shop.locations))


def add_merchant_objects(harness):
    """Add products and a collection, some named like the selftest's, and return the configured `harness`."""
    harness.shop.add_product(
        "A", 2, title="shelfsync selftest", tags=["shelfsync-ignore"], images=["https://a.example/a.jpg"]
    )
    harness.shop.add_product("B", 1, status="DRAFT")
    harness.shop.add_collection("shelfsync selftest", skus=["A", "B"])
    return harness.write_config()


def parse_outcomes(result):
    """Return "yes", "no" or "not tried" by assumption, from the table in the output of `result`."""
    rows = re.findall(
        r"^(?:ok|FAULT)? +(?:yes|either) +(yes|no|not tried) +([^|\n]+)", result.stdout, re.MULTILINE
    )
    return {assumption.strip(): outcome for outcome, assumption in rows}


def run_selftest_with_order(harness, monkeypatch, exit_code=0, is_configured=False):
    """Run the selftest with a simulated merchant, who follows each prompt one minute later."""
    shop = harness.shop
    echo = click.echo
    actions_by_prompt = {
        "In the admin, create an order": lambda: shop.place_admin_order({SKU: 2}),
        "For routing, create an order": lambda: shop.place_admin_order({SKU: 3}),
        "Now fulfil": lambda: shop.fulfil_order(shop.orders[-1]),
        "Now refund": lambda: shop.refund_order(shop.orders[-1], {SKU: 1}, restock=True),
    }

    def follow_prompt(line, **options):
        echo(line, **options)
        for prompt, action in actions_by_prompt.items():
            if line.startswith(prompt):
                shop.advance_clock(1 / 1440)
                action()

    with monkeypatch.context() as patch:
        patch.setattr(click, "echo", follow_prompt)
        return run_selftest(harness, "--with-order", exit_code=exit_code, is_configured=is_configured)
