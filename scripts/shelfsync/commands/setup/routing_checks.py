"""The checks of `doctor` for order routing. Each returns a summary, or raises `ShelfsyncError`."""

import tempfile
from pathlib import Path

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import InvalidFeedError, ParseError
from shelfsync.core.home import Home
from shelfsync.core.plurals import format_count
from shelfsync.resources.orders.destinations.connection import open_destination
from shelfsync.resources.orders.notice_parsing import NoticeParser
from shelfsync.resources.orders.rendering import OrderRenderer
from shelfsync.resources.orders.shipment_files import iter_shipment_files
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.routing import has_readable_address


def check_address_access(shop: ShopifyClient) -> str:
    if has_readable_address(shop):
        return "readable"
    return "The shop has no order with an address with which to confirm level 2 of protected customer data."


def check_destination(home: Home, feed: Feed, timeout_seconds: float) -> str:
    """Render a sample order, and test the destination without sending it."""
    assert feed.orders
    OrderRenderer(feed.orders, home.path)
    with open_destination(home, feed, timeout_seconds) as destination:
        return destination.verify_access()


def check_shipments(home: Home, feed: Feed, timeout_seconds: float) -> str:
    """Fetch and parse the oldest shipment file."""
    assert feed.shipments
    parser = NoticeParser("", feed.shipments)
    with tempfile.TemporaryDirectory() as directory:
        file = next(iter_shipment_files(home, feed, timeout_seconds, [], Path(directory)), None)
    if file is None:
        return "reachable, with no file yet"
    if file.error:
        raise InvalidFeedError(file.error)
    notice_count = 0
    for line_number, cells in file.rows:
        try:
            notice_count += len(parser.parse_row(cells)) if cells else 0
        except ParseError as error:
            raise InvalidFeedError(f"in line {line_number}, {error}") from None
    return (
        f"a file with {format_count(len(file.rows), 'row[s]')} and {format_count(notice_count, 'notice[s]')}"
    )
