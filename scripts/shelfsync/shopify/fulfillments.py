"""Creates fulfillments and updates their tracking. Neither mutation is idempotent, so each is sent once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from shelfsync.model.routing import OpenUnits, Tracking
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject, UnknownOutcomeError, format_errors
from shelfsync.shopify.ids import format_gid
from shelfsync.shopify.mutations import send_mutations


def create_fulfillment(
    shop: ShopifyClient,
    quantities_by_units: Mapping[OpenUnits, int],
    trackings: Sequence[Tracking],
    *,
    should_notify: bool,
) -> str | None:
    """Fulfil the units, and return Shopify's error if it refuses. Raise `UnknownOutcomeError`."""
    lines_by_fulfillment_order_id = defaultdict(list)
    for units, quantity in quantities_by_units.items():
        gid = format_gid("FulfillmentOrderLineItem", units.fulfillment_order_line_id)
        lines_by_fulfillment_order_id[units.fulfillment_order_id].append({"id": gid, "quantity": quantity})
    groups = [
        {"fulfillmentOrderId": format_gid("FulfillmentOrder", group_id), "fulfillmentOrderLineItems": lines}
        for group_id, lines in lines_by_fulfillment_order_id.items()
    ]
    fulfillment_input = {
        "lineItemsByFulfillmentOrder": groups,
        "trackingInfo": _build_tracking_input(trackings),
        "notifyCustomer": should_notify,
    }
    return _send_mutation(shop, "FulfillmentCreate", {"fulfillment": fulfillment_input})


def update_tracking(
    shop: ShopifyClient, fulfillment_id: str, trackings: Sequence[Tracking], *, should_notify: bool
) -> str | None:
    """Set all `trackings`, and return Shopify's error if it refuses. Raise `UnknownOutcomeError`."""
    gid = format_gid("Fulfillment", fulfillment_id)
    variables = {"id": gid, "tracking": _build_tracking_input(trackings), "notify": should_notify}
    return _send_mutation(shop, "TrackingUpdate", variables)


def _send_mutation(shop: ShopifyClient, mutation_name: str, variables: JsonObject) -> str | None:
    (response,) = send_mutations(shop, mutation_name, [variables], is_idempotent=False)
    if response.payload is None and not response.errors:
        raise UnknownOutcomeError("Shopify's response has no result.")
    return format_errors(response.errors) or None


def _build_tracking_input(trackings: Sequence[Tracking]) -> JsonObject | None:
    """Return a `FulfillmentTrackingInput`. Shopify matches its numbers and URLs by position."""
    if not trackings:
        return None
    # A parcel that has only a URL needs a number beside others, so the URL serves as one.
    has_numbers = any(tracking.number for tracking in trackings)
    tracking_input = {
        "company": next((tracking.carrier for tracking in trackings if tracking.carrier), None),
        "numbers": [tracking.number or tracking.url for tracking in trackings] if has_numbers else None,
        "urls": [tracking.url for tracking in trackings] if all(item.url for item in trackings) else None,
    }
    return {key: value for key, value in tracking_input.items() if value}
