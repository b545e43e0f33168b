"""Pure rules for the price changes that need approval, alone or in bulk."""

from shelfsync.config.settings import GuardsConfig
from shelfsync.core.money import format_cents
from shelfsync.model.prices import PriceValue
from shelfsync.model.products import Variant
from shelfsync.model.thresholds import Threshold
from shelfsync.resources.prices.calculator import PriceResult

PRICE_JUMP_FACTOR = 2
PRICE_JUMP_CENTS = 500
SIGNIFICANT_CHANGE_PERCENT = 5
LARGE_CHANGE_PERCENT = 20
# The `kind` of a bulk hold on prices in `status --json`.
ANOMALY_BULK_REPRICING = "mass change"

PRICE_JUMP_MESSAGE = (
    f"the price would move by more than a factor of {PRICE_JUMP_FACTOR} "
    f"and more than {format_cents(PRICE_JUMP_CENTS)}"
)


def is_price_jump(variant: Variant, price_result: PriceResult) -> bool:
    """Return whether the feed's price has changed, and is so far from the shop's that it needs approval."""
    if not isinstance(price_result, PriceValue) or price_result.feed_price == variant.feed_price:
        return False
    new_cents = price_result.feed_price
    old_cents = variant.manual_price or _get_baseline_cents(variant, new_cents or 0)
    return bool(new_cents and old_cents and exceeds_jump_limit(old_cents, new_cents))


def exceeds_jump_limit(old_cents: int, new_cents: int) -> bool:
    low_cents, high_cents = sorted((old_cents, new_cents))
    return high_cents > low_cents * PRICE_JUMP_FACTOR and high_cents - low_cents > PRICE_JUMP_CENTS


def build_price_thresholds(
    threshold_settings: GuardsConfig, *, has_alternative_suppliers: bool
) -> list[Threshold]:
    """Return the thresholds for many prices changing in one direction, and for many large changes."""
    subject = "{count:,} of the {total:,} prices of feed {feed}"
    remedy = "check prices.basis and the markup"
    if has_alternative_suppliers:
        remedy += ", unless the feed has replaced another supplier"
    directional_thresholds = [
        Threshold(
            ANOMALY_BULK_REPRICING,
            f"{subject} would go {direction} by more than {SIGNIFICANT_CHANGE_PERCENT}%: {remedy}",
            threshold_settings.fewest,
            threshold_settings.repriced_percent,
            (direction, f"far {direction}"),
        )
        for direction in ("up", "down")
    ]
    shuffle_threshold = Threshold(
        ANOMALY_BULK_REPRICING,
        f"{subject} would move by more than {LARGE_CHANGE_PERCENT}%: was the price column sorted on its own?",
        threshold_settings.fewest,
        threshold_settings.shuffled_percent,
        ("far up", "far down"),
    )
    return [*directional_thresholds, shuffle_threshold]


def get_anomaly_signal(variant: Variant, value: PriceValue) -> str | None:
    """Return the direction and size by which the thresholds count the change, or None if they ignore it."""
    new_cents = value.feed_price
    old_cents = _get_baseline_cents(variant, new_cents or 0)
    if not (old_cents and new_cents) or new_cents == variant.manual_price:
        return None
    difference_cents = abs(new_cents - old_cents)
    if difference_cents * 100 <= old_cents * SIGNIFICANT_CHANGE_PERCENT:
        return None
    direction = "up" if new_cents > old_cents else "down"
    return f"far {direction}" if difference_cents * 100 > old_cents * LARGE_CHANGE_PERCENT else direction


def _get_baseline_cents(variant: Variant, new_cents: int) -> int | None:
    """Return the last applied feed price, or the regular one if that is nearer, so that a sale may end."""
    sale = variant.applied_sale
    if sale is None:
        return variant.price
    return min(sale.feed_price, sale.regular_price, key=lambda cents: abs(cents - new_cents))
