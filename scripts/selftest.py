import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click

from shelfsync.commands.entry_point import open_read_context
from shelfsync.commands.selftest import runner, temporary_resources
from shelfsync.commands.selftest.context import SelftestContext
from shelfsync.core.errors import EXIT_ACTION_REQUIRED
from shelfsync.core.locks import acquire_lock
from shelfsync.core.redaction import redact_secrets
from shelfsync.shopify.client import ShopifyClient
from shelfsync.store.run_log import sanitize_line


@contextmanager
def interrupt_on_termination_signals() -> Iterator[None]:
    """Raise `KeyboardInterrupt` on SIGTERM and SIGHUP, so that the clean-up runs."""
    previous_handlers = {
        signal_number: signal.signal(signal_number, signal.default_int_handler)
        for signal_number in (signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


def delete_temporary_resources(shop: ShopifyClient, owner_label: str) -> None:
    """Delete the selftest's objects in the shop, and print them as belonging to `owner_label`."""
    deleted_labels = temporary_resources.delete_selftest_resources(shop)
    if deleted_labels:
        click.echo(f"Removed {owner_label} {', '.join(deleted_labels)}.")


@click.command()
@click.option(
    "--with-order", is_flag=True, help="Prompt for a test order in the admin, and check its effects."
)
@click.option(
    "--wait",
    "timeout_seconds",
    type=click.FloatRange(0),
    default=60,
    show_default=True,
    help="Seconds to wait for the search index or an image.",
)
@click.option(
    "--clean-up", "is_clean_up_only", is_flag=True, help="Only delete what a killed selftest left behind."
)
def main(with_order: bool, timeout_seconds: float, is_clean_up_only: bool) -> None:
    """Check the sync's assumptions about Shopify on a temporary draft product and collection.

    Deletes both afterwards, and changes nothing else. Exits with 3 if a required assumption is false.

    Example: shelfsync selftest
    """
    results = []
    with (
        open_read_context() as read_context,
        acquire_lock(read_context.home.state_directory, "selftest"),
        interrupt_on_termination_signals(),
    ):
        shop = ShopifyClient(read_context.home, read_context.config.shop)
        with closing(shop.transport):
            delete_temporary_resources(shop, "an earlier selftest's")
            if is_clean_up_only:
                return
            try:
                click.echo(runner.RESULT_TABLE_HEADER)
                context = SelftestContext(shop, timeout_seconds, click.echo if with_order else None)
                include_routing = bool(read_context.config.get_order_feeds())
                for result in runner.run_all_checks(context, include_routing=include_routing):
                    click.echo(sanitize_line(redact_secrets(runner.format_result_row(result))))
                    results.append(result)
            finally:
                delete_temporary_resources(shop, "the selftest's")
    click.echo(runner.format_result_summary(results))
    sys.exit(EXIT_ACTION_REQUIRED if any(result.is_failure for result in results) else 0)


if __name__ == "__main__":
    main()
