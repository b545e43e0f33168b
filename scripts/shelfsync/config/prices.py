"""The `[prices]` section."""

from datetime import date
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import asdict

from shelfsync.config.section import ConfigSection, NonBlankString, PriceBasis, validate_range

# In a rule, "" disables the rounding that `[prices]` sets.
PriceEnding = Annotated[str, Meta(pattern=r"^([.,]\d\d)?$")]
OneOrMoreStrings = str | list[str]

# The numeric keys of `[prices]` that a rule can override, with their inclusive ranges.
_RANGE_BY_FORMULA_KEY = {
    "markup_percent": (-99, 10_000),
    "add": (-1000, 1000),
    "minimum": (0, 1_000_000),
    "min_margin": (0, 1_000_000),
    "min_margin_percent": (0, 10_000),
}
FORMULA_KEYS = (*_RANGE_BY_FORMULA_KEY, "ending")


class PriceConditions(ConfigSection, kw_only=True, frozen=True):
    """The conditions that select the rows of a rule or a sale. A row must meet all that are set."""

    feed: str | None = None
    condition: OneOrMoreStrings | None = None
    category: OneOrMoreStrings | None = None
    vendor: OneOrMoreStrings | None = None
    columns: dict[str, OneOrMoreStrings] = field(default_factory=dict)
    price_from: Decimal | None = None
    price_below: Decimal | None = None

    def __post_init__(self) -> None:
        for key in ("price_from", "price_below"):
            validate_range(key, getattr(self, key), 0, 1_000_000)


class SaleConfig(PriceConditions, kw_only=True, frozen=True):
    """One `[[prices.sales]]` table. Both days are included."""

    collection: NonBlankString | Annotated[list[NonBlankString], Meta(min_length=1)] | None = None
    percent: Decimal
    first_day: date = field(name="from")
    last_day: date = field(name="until")

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_range("percent", self.percent, 1, 99)
        if self.last_day < self.first_day:
            raise ValueError(f"until = {self.last_day} is before from = {self.first_day}")


class PriceRule(PriceConditions, kw_only=True, frozen=True):
    """One `[[prices.rules]]` table: the formula overrides for matching rows."""

    markup_percent: Decimal | None = None
    add: Decimal | None = None
    ending: PriceEnding | None = None
    minimum: Decimal | None = None
    min_margin: Decimal | None = None
    min_margin_percent: Decimal | None = None
    max_percent_of_list: Decimal | None = None
    list_price: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _validate_formula_ranges(self)
        validate_range("max_percent_of_list", self.max_percent_of_list, 1, 1000)
        formula_keys = [
            key for key in (*FORMULA_KEYS, "max_percent_of_list") if getattr(self, key) is not None
        ]
        if self.list_price and formula_keys:
            raise ValueError(
                f"list_price sells at exactly the list price: remove {' and '.join(formula_keys)}"
            )


class PricesConfig(ConfigSection, kw_only=True, frozen=True):
    """The default price formula, the rules that override it, and the scheduled sales."""

    basis: PriceBasis
    default_tax_rate: Decimal | None = None
    markup_percent: Decimal = Decimal(0)
    add: Decimal = Decimal(0)
    ending: PriceEnding = ""
    minimum: Decimal = Decimal(0)
    min_margin: Decimal | None = None
    min_margin_percent: Decimal | None = None
    rules: list[PriceRule] = field(default_factory=list)
    sales: list[SaleConfig] = field(default_factory=list)

    def __post_init__(self) -> None:
        validate_range("default_tax_rate", self.default_tax_rate, 0, 100)
        _validate_formula_ranges(self)

    def get_tests_by_name(self) -> dict[str, PriceConditions]:
        """Return the rules and the sales, under the names that messages use."""
        tests_by_name: dict[str, PriceConditions] = {}
        for kind, tables in (("price rule", self.rules), ("sale", self.sales)):
            tests_by_name.update((f"{kind} {number}", table) for number, table in enumerate(tables, 1))
        return tests_by_name

    def get_rule_columns(self) -> set[str]:
        """Return the column headers that the `columns` conditions of rules and sales reference."""
        return {header for tests in self.get_tests_by_name().values() for header in tests.columns}

    def get_formula_settings(self) -> dict[str, object]:
        """Return the settings other than `sales`."""
        return {key: value for key, value in asdict(self).items() if key != "sales"}

    def get_mark_settings(self) -> object:
        """Return the settings whose change requires a full mark. Of the sales, only the columns count."""
        return self.get_formula_settings(), sorted(self.get_rule_columns())

    def has_minimum_margin(self) -> bool:
        """Return whether the default formula or any rule sets a minimum margin."""
        formulas: list[PricesConfig | PriceRule] = [self, *self.rules]
        return any(
            formula.min_margin is not None or formula.min_margin_percent is not None for formula in formulas
        )


def _validate_formula_ranges(section: PriceRule | PricesConfig) -> None:
    for key, (minimum, maximum) in _RANGE_BY_FORMULA_KEY.items():
        validate_range(key, getattr(section, key), minimum, maximum)
