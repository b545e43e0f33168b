"""Converts between decimal amounts and integer cents."""

from decimal import ROUND_HALF_UP, Decimal


def parse_cents(amount: Decimal | str) -> int:
    """Return `amount` in cents, rounded half up."""
    return int((Decimal(amount) * 100).to_integral_value(ROUND_HALF_UP))


def format_cents(cents: int) -> str:
    """Return `cents` as an amount with two decimal places, such as "12.50"."""
    return str(Decimal(cents).scaleb(-2))
