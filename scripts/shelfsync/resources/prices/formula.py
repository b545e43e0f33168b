"""Calculates the retail price from a supplier's price and the `[prices]` settings."""

import math
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from shelfsync.config.prices import PriceConditions, PriceRule, PricesConfig
from shelfsync.core.dates import Period
from shelfsync.core.errors import ParseError
from shelfsync.core.money import format_cents, parse_cents
from shelfsync.offers.conditions import ConditionNormalizer

MAX_PRICE_CENTS = 100_000_000_00
_EMPTY_RULE = PriceRule()


class PricingInput(Struct, frozen=True, gc=False):
    """The values of a listing that its price depends on. It is hashable, so that results can be cached."""

    feed_name: str
    price: Decimal | None
    list_price: Decimal | None = None
    compare_at: Decimal | None = None
    minimum_price: Decimal | None = None
    tax_rate: Decimal | None = None
    condition: str = ""
    category: str = ""
    # "net" or "gross", if the feed or the row overrides `prices.basis`.
    basis: str | None = None
    # Whether `price` is a retail price that the publisher has fixed.
    is_fixed: bool = False
    # During the feed's sale, the undiscounted price.
    regular_price: Decimal | None = None
    sale_period: Period = Period()
    vendor: str = ""
    # The header and the cell of each column that a rule tests. The cell is None if the feed lacks the column.
    rule_cells: tuple[tuple[str, str | None], ...] = ()
    cost: Decimal | None = None


class RetailPrice(NamedTuple):
    """The price that the shop charges, including tax."""

    cents: int
    # By law, a fixed price must be charged exactly.
    is_fixed: bool
    # The lowest price that a scheduled sale may give.
    floor_cents: int


def calculate_retail_price(
    pricing_input: PricingInput,
    settings: PricesConfig,
    conditions: ConditionNormalizer,
    explanation_steps: list[str] | None = None,
) -> RetailPrice:
    """Return the price under the first matching rule, or raise `ParseError` if there can be none.

    A description of each step is appended to `explanation_steps`, which `explain` prints.
    """
    if pricing_input.price is None:
        raise ParseError("the price is blank")
    if not is_valid_price(pricing_input.price):
        raise ParseError(f"{pricing_input.price} is not a usable price", code="unusable_price")
    if pricing_input.is_fixed:
        tax_rate = _get_tax_rate_to_add(pricing_input, settings)
        if explanation_steps is not None:
            basis = pricing_input.basis or settings.basis
            explanation_steps.append(
                f"exactly the fixed retail price: {pricing_input.price} {basis} + {tax_rate}% tax"
            )
        return _build_fixed_price(pricing_input.price * (100 + tax_rate) / 100, pricing_input)

    candidate_rules = [
        (number, rule)
        for number, rule in enumerate(settings.rules, 1)
        if _matches_all_but_condition(rule, pricing_input)
    ]
    rule_number, rule = 0, _EMPTY_RULE
    # Whether a list price rule would have applied under another condition.
    has_skipped_list_price_rule = False
    for number, candidate in candidate_rules:
        if _matches_condition(candidate, pricing_input, conditions):
            rule_number, rule = number, candidate
            break
        has_skipped_list_price_rule |= candidate.list_price
    if explanation_steps is not None and rule_number:
        explanation_steps.append(f"price rule {rule_number} applies")

    if rule.list_price:
        if pricing_input.list_price is None or not is_valid_price(pricing_input.list_price):
            raise ParseError(f"price rule {rule_number} sets list_price, but the row has no valid list price")
        if explanation_steps is not None:
            explanation_steps.append(f"exactly the list price: {pricing_input.list_price}")
        return _build_fixed_price(pricing_input.list_price, pricing_input)

    cents, floor_cents = _apply_formula(pricing_input, settings, rule, explanation_steps)
    if (
        has_skipped_list_price_rule
        and rule.condition is None
        and not conditions.is_recognized(pricing_input.condition)
    ):
        _require_at_least_list_price(pricing_input, cents)
        floor_cents = max(floor_cents, calculate_compare_at_cents(pricing_input.list_price, 0))
    return RetailPrice(cents, False, floor_cents)


def list_matching_sale_numbers(
    pricing_input: PricingInput, settings: PricesConfig, conditions: ConditionNormalizer
) -> tuple[int, ...]:
    """Return the numbers of the sales whose tests `pricing_input` meets, other than `collection`."""
    return tuple(
        number
        for number, sale in enumerate(settings.sales, 1)
        if _matches_all_but_condition(sale, pricing_input)
        and _matches_condition(sale, pricing_input, conditions)
    )


def calculate_compare_at_cents(list_price: Decimal | None, price_cents: int) -> int:
    """Return `list_price` in cents if it is valid and above `price_cents`, or else 0 for none."""
    if list_price is None or not is_valid_price(list_price):
        return 0
    list_price_cents = parse_cents(list_price)
    return list_price_cents if list_price_cents > price_cents else 0


def is_valid_price(amount: Decimal) -> bool:
    """Return whether `amount` rounds to at least one cent and at most `MAX_PRICE_CENTS`."""
    return 0 < parse_cents(amount) <= MAX_PRICE_CENTS


def _build_fixed_price(amount: Decimal, pricing_input: PricingInput) -> RetailPrice:
    cents = parse_cents(amount)
    if pricing_input.minimum_price and cents < parse_cents(pricing_input.minimum_price):
        raise ParseError(
            f"the fixed price {format_cents(cents)} is below the minimum_price {pricing_input.minimum_price}",
            code="fixed_price_below_minimum",
        )
    return RetailPrice(cents, True, cents)


def _apply_formula(
    pricing_input: PricingInput, settings: PricesConfig, rule: PriceRule, explanation_steps: list[str] | None
) -> tuple[int, int]:
    """Return the price in cents after markup, tax, surcharge, ending and cap, and the floor that it keeps.

    The floor is the highest of the minimum margin, `minimum` and the row's `minimum_price`. It takes
    precedence over the cap, so that no rule sells at a loss.
    """
    assert pricing_input.price is not None
    markup = settings.markup_percent if rule.markup_percent is None else rule.markup_percent
    surcharge = settings.add if rule.add is None else rule.add
    ending = settings.ending if rule.ending is None else rule.ending
    minimum = settings.minimum if rule.minimum is None else rule.minimum
    tax_rate = _get_tax_rate_to_add(pricing_input, settings)

    gross_cents = parse_cents(pricing_input.price * (100 + markup) * (100 + tax_rate) / 10_000)
    surcharged_cents = gross_cents + parse_cents(surcharge)
    if surcharged_cents <= 0:
        raise ParseError(
            f"the price {pricing_input.price} results in less than a cent: check markup_percent and add",
            code="price_below_one_cent",
        )
    rounded_cents = _round_up_to_ending(surcharged_cents, ending)
    capped_cents = min(rounded_cents, _calculate_cap_cents(pricing_input, rule, ending) or rounded_cents)
    floor_cents = _calculate_margin_floor_cents(pricing_input, settings, rule)
    margin_cents = _round_up_to_ending(floor_cents, ending) if floor_cents > capped_cents else capped_cents
    minimum_cents = parse_cents(max(minimum, pricing_input.minimum_price or minimum))
    final_cents = max(margin_cents, minimum_cents)

    if explanation_steps is not None:
        basis = pricing_input.basis or settings.basis
        cap_description = f"down to {rule.max_percent_of_list}% of {pricing_input.list_price}"
        steps = (
            (True, f"{pricing_input.price} {basis} + {markup}% markup + {tax_rate}% tax", gross_cents),
            (surcharge, f"plus {surcharge}", surcharged_cents),
            (ending, f"up to the ending {ending}", rounded_cents),
            (capped_cents != rounded_cents, cap_description, capped_cents),
            (
                margin_cents != capped_cents,
                f"raised to the minimum margin over {pricing_input.cost}",
                margin_cents,
            ),
            (final_cents != margin_cents, "raised to the minimum", final_cents),
        )
        for is_applied, description, cents in steps:
            if is_applied:
                explanation_steps.append(f"{description} = {format_cents(cents)}")
    return final_cents, max(floor_cents, minimum_cents)


def _round_up_to_ending(cents: int, ending: str) -> int:
    """Return the lowest amount from `cents` on that has `ending`, such as ".99". "" keeps `cents`."""
    return cents + (int(ending[1:]) - cents) % 100 if ending else cents


def _calculate_cap_cents(pricing_input: PricingInput, rule: PriceRule, ending: str) -> int | None:
    """Return `max_percent_of_list` of the list price, rounded down to `ending` if that stays above 0."""
    list_price = pricing_input.list_price
    if not (rule.max_percent_of_list and list_price and is_valid_price(list_price)):
        return None
    cap_cents = math.floor(list_price * rule.max_percent_of_list)
    rounded_cents = _round_up_to_ending(cap_cents - 99, ending) if ending else cap_cents
    return rounded_cents if rounded_cents > 0 else cap_cents


def _calculate_margin_floor_cents(
    pricing_input: PricingInput, settings: PricesConfig, rule: PriceRule
) -> int:
    """Return the lowest gross price that keeps the minimum margin, or 0 if none is set.

    The margin is measured before tax, even if the feed's price includes tax.
    """
    min_amount = settings.min_margin if rule.min_margin is None else rule.min_margin
    min_percent = settings.min_margin_percent if rule.min_margin_percent is None else rule.min_margin_percent
    if min_amount is None and min_percent is None:
        return 0
    cost = pricing_input.cost
    if cost is None or cost < 0:
        raise ParseError("the row has no cost, which min_margin and min_margin_percent require")
    has_tax_rate = pricing_input.tax_rate is not None or settings.default_tax_rate is not None
    tax_rate = _get_tax_rate_to_add(replace(pricing_input, basis="net"), settings) if has_tax_rate else 0
    margin = max(min_amount or 0, cost * (min_percent or 0) / 100)
    return math.ceil((cost + margin) * (100 + tax_rate))


def _require_at_least_list_price(pricing_input: PricingInput, cents: int) -> None:
    """Raise `ParseError` if `cents` is below the list price of a book that may be new, and so price-bound."""
    if calculate_compare_at_cents(pricing_input.list_price, cents):
        condition = pricing_input.condition
        remedy = f"add {condition!r} to products.conditions" if condition else "fill in the blank condition"
        raise ParseError(
            f"the price {format_cents(cents)} is below the list price, and the condition does not show "
            f"whether the item is price-bound: {remedy}",
            code=f"price_binding_unknown:{condition}",
        )


def _get_tax_rate_to_add(pricing_input: PricingInput, settings: PricesConfig) -> Decimal:
    """Return the tax rate in percent for a net price, and 0 for a gross one."""
    if (pricing_input.basis or settings.basis) == "gross":
        return Decimal(0)
    tax_rate = settings.default_tax_rate if pricing_input.tax_rate is None else pricing_input.tax_rate
    if tax_rate is None:
        raise ParseError("the tax rate is blank: set prices.default_tax_rate")
    if not (tax_rate == 0 or 1 <= tax_rate <= 100):
        raise ParseError(
            f"the tax rate {tax_rate} is not in percent: 7% must be written as 7", code="tax_rate_not_percent"
        )
    return tax_rate


def _matches_condition(
    rule: PriceConditions, pricing_input: PricingInput, conditions: ConditionNormalizer
) -> bool:
    return rule.condition is None or any(
        conditions.is_same_condition(condition, pricing_input.condition)
        for condition in ensure_list(rule.condition)
    )


def _matches_all_but_condition(rule: PriceConditions, pricing_input: PricingInput) -> bool:
    assert pricing_input.price is not None
    return (
        rule.feed in (None, pricing_input.feed_name)
        and (rule.price_from is None or pricing_input.price >= rule.price_from)
        and (rule.price_below is None or pricing_input.price < rule.price_below)
        and _matches_patterns(pricing_input.category, rule.category)
        and _matches_patterns(pricing_input.vendor, rule.vendor)
        and all(
            _matches_patterns(_get_rule_cell(pricing_input, header), patterns)
            for header, patterns in rule.columns.items()
        )
    )


def _get_rule_cell(pricing_input: PricingInput, header: str) -> str:
    """Return the cell under `header`. A missing column is an error: skipping its rule gives a wrong price."""
    cell = dict(pricing_input.rule_cells).get(header)
    if cell is None:
        raise ParseError(
            f"a price rule or sale tests the column {header!r}, which feed {pricing_input.feed_name} lacks: "
            "check its spelling, or give it a feed"
        )
    return cell


def _matches_patterns(text: str, patterns: str | list[str] | None) -> bool:
    """Return whether `patterns` is None or one matches `text`, ignoring case. Brackets are literal."""
    return patterns is None or any(
        fnmatchcase(text.casefold(), pattern.casefold().replace("[", "[[]"))
        for pattern in ensure_list(patterns)
    )


def ensure_list(values: str | list[str]) -> list[str]:
    return [values] if isinstance(values, str) else values
