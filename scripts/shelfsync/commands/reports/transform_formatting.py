"""Formats the section of `explain` that shows each transform."""

from collections.abc import Iterator

from shelfsync.core.parsing.cells import quote_truncated
from shelfsync.offers.listing import Listing


def format_applied_transforms(listing: Listing) -> Iterator[str]:
    """Yield a line with the input and the output of each step, for each row of `listing`."""
    for feed_name in listing.batch.views:
        for row in listing.batch.get_rows_by_sku(feed_name).get(listing.sku, ()):
            for target, operation, input_text, output_text in row.list_applied_transforms():
                result = "is unchanged" if output_text == input_text else f"→ {quote_truncated(output_text)}"
                yield f"{feed_name}: {target}, {operation}: {quote_truncated(input_text)} {result}"
