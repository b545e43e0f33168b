"""Prints the report of `explain`, which traces a SKU from its feed rows to the shop."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import itemgetter
from urllib.parse import quote as quote_url

import click

from shelfsync.commands.reports import item_search
from shelfsync.commands.reports.availability import (
    IGNORED_MESSAGE,
    format_availability_summary,
    format_not_for_sale,
)
from shelfsync.commands.reports.change_formatting import ChangeFormatter, format_field_changes
from shelfsync.commands.reports.change_log import iter_write_diffs
from shelfsync.commands.reports.match_formatting import format_held_match, format_matches, search_matches
from shelfsync.commands.reports.order_report import format_poll_note, print_order_report
from shelfsync.commands.reports.price_explanation import format_price_calculation
from shelfsync.commands.reports.reservation_formatting import format_booking_delay, format_reservation
from shelfsync.commands.reports.sku_resolution import list_sku_spellings
from shelfsync.commands.reports.sku_titles import get_titles_by_sku
from shelfsync.commands.reports.table_output import print_table
from shelfsync.commands.reports.transform_formatting import format_applied_transforms
from shelfsync.core import clock
from shelfsync.core.errors import ConfigError, FeedConflictError, ParseError
from shelfsync.core.money import format_cents
from shelfsync.core.output import print_heading
from shelfsync.core.parsing.cells import clean_text_cell
from shelfsync.core.redaction import mask_registered_secrets
from shelfsync.db.sql import Db
from shelfsync.feeds.row_cells import FORMER_ITEMS_KEY, ITEM_KEY
from shelfsync.model.inventory import InventoryLevel
from shelfsync.model.products import Variant
from shelfsync.offers.feed_quantities import get_total_quantity
from shelfsync.offers.listing import Listing
from shelfsync.offers.product_settings import get_product_settings
from shelfsync.resources.products import content_format
from shelfsync.resources.products.content_builder import ContentBuilder
from shelfsync.resources.products.field_spec import FieldKind
from shelfsync.resources.products.fields import get_field_spec
from shelfsync.resources.products.image_lookup import build_image_lookup
from shelfsync.resources.stock.reservation_status import (
    get_booking_delay,
    list_reservation_statuses,
    list_supplied_order_lines,
)
from shelfsync.resources.stock.reservations import is_replenished
from shelfsync.shopify.shop_url import get_shop_url
from shelfsync.store import (
    holds,
    ignored_products,
    inventory_levels,
    manual_overrides,
    product_contents,
    product_images,
    products,
    queue,
    sku_search,
    snapshot,
    variants,
    write_history,
)
from shelfsync.store.context import ReadContext
from shelfsync.store.resource_types import COLLECTIONS, PAGE, PRODUCT, RESOURCE_TYPES
from shelfsync.store.run_log import sanitize_line

MAX_LISTED_SKUS = 20
MAX_HISTORY_LINES = 20
MAX_LINE_LENGTH = 200


def explain_query(context: ReadContext, query: str) -> None:
    """Print the report on the order or the item that matches `query`, or a table if several items match."""
    supplied_lines = list_supplied_order_lines(context.db, context.config, query.strip())
    # An order's name need not start with "#", so it can equal a SKU.
    if supplied_lines and not list_sku_spellings(context, query.strip()):
        print_order_report(context, supplied_lines)
        return
    matches = search_matches(context, query.strip())
    for match in matches:
        if not match.sku:
            print_heading(sanitize_line(f"Not for sale: {format_held_match(match)}"))
    skus, filtered_rows = item_search.search_skus(context, query.strip(), MAX_LISTED_SKUS, matches)
    if matches and not skus:
        return
    if filtered_rows:
        for sku, _, title, filter_description in filtered_rows:
            print_heading(format_not_for_sale(filter_description))
            click.echo(sanitize_line(f"{sku}  {clean_text_cell(title)}".rstrip()))
        return
    if not skus and query.strip().startswith("#"):
        raise ConfigError(f"No stock run has recorded an order {query!r} ({format_poll_note(context)}).")
    if not skus:
        raise ConfigError(
            f"Neither a feed nor the shop has {query!r} as a SKU, as a barcode or in a title. "
            "A SKU must include its leading zeros and any prefix."
        )
    listings = item_search.load_listings(context, skus[:MAX_LISTED_SKUS])
    titles_by_sku = get_titles_by_sku(context, skus[:MAX_LISTED_SKUS])
    if len(listings) == 1:
        _print_report(context, listings[0], titles_by_sku[listings[0].sku])
        return
    rows = (
        (listing.sku, titles_by_sku[listing.sku], format_availability_summary(context, listing))
        for listing in listings
    )
    print_table(("sku", "title", "availability"), rows)
    hint = "`shelfsync explain SKU` shows one of them in full."
    if len(skus) > MAX_LISTED_SKUS:
        hint += " More items match: add a word to the query."
    click.echo(hint)


def _print_report(context: ReadContext, listing: Listing, title: str) -> None:
    db, sku = context.db, listing.sku
    print_heading(format_availability_summary(context, listing))
    click.echo(sanitize_line(f"{sku}  {title}".rstrip() + _format_last_read_note(db, sku)))
    variant = variants.get_variants_by_sku(db, [sku]).get(sku) or Variant(sku)
    sections = {
        "Matches": format_matches(context, sku),
        "Raw rows": _format_raw_rows(listing),
        "Transforms": format_applied_transforms(listing),
        "Offers": _format_offers(listing),
        "Stock": chain(_format_feed_quantities(context, listing), _format_levels(context, sku)),
        "Reservations": _format_reservations(context, listing),
        "Price": format_price_calculation(context, listing),
        "Content": _format_content(context, listing),
        "State": _format_state(context, variant),
        "History": _format_history(db, sku),
        "Replaced texts": _format_replaced_texts(db, sku),
    }
    for heading, lines in sections.items():
        _print_section(heading, lines)


def _print_section(heading: str, lines: Iterable[str]) -> None:
    """Print a section unless it is empty. An invalid feed value ends the section with the error."""
    output_lines = []
    try:
        for line in lines:
            output_lines.append(mask_registered_secrets(line) if "://" in line else line)
    except (ParseError, FeedConflictError) as error:
        output_lines.append(f"not usable: {error}")
    if output_lines:
        click.echo(heading)
    for line in map(sanitize_line, output_lines):
        ellipsis = "…" if len(line) > MAX_LINE_LENGTH else ""
        click.echo(f"  {line[:MAX_LINE_LENGTH]}{ellipsis}")


def _format_last_read_note(db: Db, sku: str) -> str:
    """Return a note on when the SKU's stock was last read, because the report omits any later sale."""
    read_times = [level.seen_at for level in inventory_levels.get_levels_by_sku(db, [sku])[sku]]
    last_snapshot = snapshot.get_last_snapshot(db)
    if not (read_times and last_snapshot):
        return ""
    return f"  (stock last read from the shop at {max(*read_times, last_snapshot.read_at)[:16]} UTC)"


def _format_raw_rows(listing: Listing) -> Iterator[str]:
    for feed_name in listing.batch.views:
        if listing.is_removed_from_feed(feed_name):
            yield f"{feed_name}: removed from the feed"
        for row in listing.batch.get_rows_by_sku(feed_name).get(listing.sku, ()):
            yield f"{feed_name}:"
            for header, cell in row.cells.items():
                if cell and header not in (ITEM_KEY, FORMER_ITEMS_KEY):
                    yield f"  {header} = {cell}"


def _format_offers(listing: Listing) -> Iterator[str]:
    """Yield each supplier's cost and quantities, if there are several suppliers."""
    supplier_selector = listing.batch.supplier_selector
    rows_by_item = listing.get_rows_by_item()
    if supplier_selector is None or len(rows_by_item) < 2:
        return
    for item, rows_by_feed in rows_by_item.items():
        unit_cost = supplier_selector.get_unit_cost(rows_by_feed)
        parts = [f"costs us {unit_cost:.2f}" if unit_cost.is_finite() else "no price"]
        quantity_texts = (row.get_text("quantity") for rows in rows_by_feed.values() for row in rows)
        parts += [f"quantity {text}" for text in quantity_texts if text is not None]
        if supplier_selector.is_stale(rows_by_feed):
            parts.append("its feed is stale")
        if item == listing.get_selected_item():
            parts.append("chosen")
        yield f"{item}: {', '.join(parts)}"


def _format_feed_quantities(context: ReadContext, listing: Listing) -> Iterator[str]:
    """Yield each feed's quantity cells, and the number that they are parsed as."""
    for feed_name, rows in listing.get_rows_by_feed("quantity").items():
        cells = ", ".join(repr(row.get_text("quantity")) for row in rows)
        try:
            yield f"{cells} → {get_total_quantity(rows, context.config.feeds[feed_name])}"
        except ParseError as error:
            yield f"not usable: {error}"


def _format_levels(context: ReadContext, sku: str) -> Iterator[str]:
    """Yield a line for each inventory level of a linked SKU, naming location and supplier if they vary."""
    db = context.db
    if not variants.get_linked_variants_by_sku(db, [sku]):
        return
    levels = inventory_levels.get_levels_by_sku(db, [sku])[sku]
    has_several_locations = len({level.location_id for level in levels}) > 1
    last_snapshot = snapshot.get_last_snapshot(db)
    location_names = last_snapshot.location_names_by_id if last_snapshot else {}
    for level in sorted(levels, key=lambda level: location_names.get(level.location_id, "")):
        prefix = ""
        if has_several_locations:
            prefix += f"{location_names.get(level.location_id, level.location_id)}: "
        yield prefix + "; ".join(_format_quantity_steps(context, level))


def _format_quantity_steps(context: ReadContext, level: InventoryLevel) -> Iterator[str]:
    """Yield the feed's quantity, each deduction from it, and the resulting quantity for sale."""
    feed = context.config.feeds.get(level.feed)
    yield (
        "the feed has given no number yet"
        if level.feed_quantity is None
        else f"the feed says {level.feed_quantity}"
    )
    if level.reserved_quantity:
        yield f"{level.reserved_quantity} sold here that the supplier has not yet counted"
    if feed and feed.buffer:
        yield f"{feed.buffer} kept back"
    if feed and feed.max_quantity:
        yield f"at most {feed.max_quantity} at a time"
    yield f"{max(level.available, 0)} for sale"


def _format_reservations(context: ReadContext, listing: Listing) -> Iterator[str]:
    """Yield each supplier's booking delay, and under it the SKU's unreleased reservations."""
    db, feeds = context.db, context.config.feeds
    statuses = list_reservation_statuses(db, context.config, [listing.sku])
    feed_names = {
        name for name in listing.get_all_rows_by_feed("quantity") if not is_replenished(feeds[name])
    }
    formatter = ChangeFormatter(db)
    now = clock.get_now()
    for feed_name in sorted(feed_names | {status.feed for status in statuses}):
        yield f"{feed_name}: {format_booking_delay(get_booking_delay(db, feed_name, feeds[feed_name]))}"
        for status in statuses:
            if status.feed == feed_name:
                location_suffix = formatter.format_location_suffix(status.reservation.location_id)
                yield f"  {format_reservation(status, now, location_suffix)}"


def _format_content(context: ReadContext, listing: Listing) -> Iterator[str]:
    """Yield each product field that the feeds provide, with the raw text if it differs, then any warnings."""
    if not listing.get_rows_by_feed("title"):
        return
    settings = get_product_settings(context.config, listing)
    row = ContentBuilder(settings).build_row(
        listing,
        is_title_required=not settings.group_by,
        image_lookup=build_image_lookup(context.db, context.config, listing),
    )
    for key, value in row.fields.items():
        if not value:
            continue
        text = content_format.format_value(key, value)
        feed_field = get_field_spec(key).feed_field
        raw_text = listing.get_text(feed_field) if feed_field else None
        source_note = f"  (from {raw_text!r})" if raw_text and raw_text != text else ""
        if get_field_spec(key).kind is FieldKind.CREATION_ONLY:
            source_note = "  (only if the product is created)"
        yield f"{key}: {text}{source_note}"
    yield from row.warnings


def _format_state(context: ReadContext, variant: Variant) -> Iterator[str]:
    """Yield what is stored about `variant`: its link, values, pending changes, overrides and images."""
    db, sku = context.db, variant.sku
    link_problem = variants.get_problem_message(db, variant.problem) if variant.problem else None
    if variant.variant_id is None:
        yield f"not in the shop: {link_problem or 'the next import creates it, if it is in stock'}"
    elif link_problem:
        yield link_problem
    product_skus = sku_search.list_skus_of_same_products(db, [sku])
    yield from _format_resource_states(db, sku, product_skus)
    product = products.get_products_by_sku(db, [sku]).get(sku)
    if product and product.classification_message:
        yield f"filed under {_format_collections(db, sku, product_skus)}: {product.classification_message}"
    if product and product.primary_sku != sku:
        yield f"the product's shared fields are synced with {product.primary_sku}"
    if variant.manual_price is not None:
        yield f"priced by hand at {format_cents(variant.manual_price)}"
    for key in manual_overrides.get_overridden_values_by_sku(db, [sku])[sku]:
        yield f"{key} is kept as edited by hand"
    for image in product_images.list_images(db, sku):
        yield f"image {image.url}: {image.status or 'ready'}"
    if ignored_products.is_product_ignored(db, variant.product_id):
        yield IGNORED_MESSAGE
    if product and context.home.get_variable("SHOPIFY_STORE"):
        yield f"{get_shop_url(context.home)}/admin/products/{quote_url(product.id)}"


def _format_resource_states(db: Db, sku: str, product_skus: list[str]) -> Iterator[str]:
    """Yield each resource type's last known value and pending changes. `product_skus` share the product."""
    formatter = ChangeFormatter(db)
    for name, resource_type in RESOURCE_TYPES.items():
        is_product_level = resource_type in (COLLECTIONS, PAGE)
        changes = queue.list_changes(db, resource_type, product_skus if is_product_level else [sku])
        if not changes:
            last_value = formatter.get_last_known_value(resource_type, sku)
            if last_value:
                yield f"{name}: last {formatter.format_value(last_value)}"
        for change in changes:
            last_value = formatter.get_last_known_value(resource_type, sku, change.location_id)
            last_text = formatter.format_value(last_value) if last_value else "unknown"
            location_suffix = formatter.format_location_suffix(change.location_id)
            line = f"{name}{location_suffix}: last {last_text}; {change.status}"
            if change.desired_value:
                line += f" {formatter.format_value(change.desired_value)}"
            if change.message:
                line += f" ({change.message})"
            if change.hold_id:
                line += f" (hold {change.hold_id}: {holds.get_hold(db, change.hold_id).message})"
            if change.in_flight_write_id:
                line += "; a write is in flight"
            yield line


def _format_collections(db: Db, sku: str, product_skus: list[str]) -> str:
    """Return the titles of the product's desired collections, or else of its last known ones."""
    formatter = ChangeFormatter(db)
    changes = queue.list_changes(db, COLLECTIONS, product_skus)
    desired_value = changes[0].desired_value if changes else None
    value = desired_value or formatter.get_last_known_value(COLLECTIONS, sku)
    return formatter.format_value(value) if value else "none"


def _format_history(db: Db, sku: str) -> Iterator[str]:
    """Yield the newest log messages and writes of `sku`, oldest first."""
    formatter = ChangeFormatter(db)
    events = write_history.list_log_messages_for_sku(db, sku, MAX_HISTORY_LINES)
    for write, field_changes in iter_write_diffs(
        db, write_history.ChangeFilter(skus=[sku]), MAX_HISTORY_LINES
    ):
        # Of an update that is recorded under another SKU, only the product-level fields apply to this one.
        is_sibling_update = write.sku != sku and write.resource_type is PRODUCT and write.old_value.product
        diff = format_field_changes(field_changes) if is_sibling_update else formatter.format_writes([write])
        events.append((write.time, write.run_id, f"{write.resource_type.name} {diff} ({write.outcome})"))
    events.sort(key=itemgetter(0))
    for timestamp, run_id, description in events[-MAX_HISTORY_LINES:]:
        yield f"{timestamp[:19]}  run {run_id}  {description}"


def _format_replaced_texts(db: Db, sku: str) -> Iterator[str]:
    """Yield in full each manually edited text that a write has replaced, so that it can be restored."""
    for write, field_changes in iter_write_diffs(db, write_history.ChangeFilter(skus=[sku]), None):
        if write.resource_type is not PRODUCT or not write.old_value.texts or write.outcome == "rejected":
            continue
        last_applied = product_contents.get_content(db, write.old_value.product)
        changed_fields = {field_change.field for field_change in field_changes}
        for key, text in write.old_value.texts.items():
            applies_to_sku = write.sku == sku or key in changed_fields
            if applies_to_sku and text and not content_format.is_text_of_field(last_applied, key, text):
                yield f"{write.time[:19]}  {key}:"
                yield from textwrap.wrap(text, MAX_LINE_LENGTH, initial_indent="  ", subsequent_indent="  ")
