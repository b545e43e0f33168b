"""The base class, value types and validation that all sections share."""

from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta, Struct

PositiveInt = Annotated[int, Meta(ge=1)]
NonNegativeInt = Annotated[int, Meta(ge=0)]
NonBlankString = Annotated[str, Meta(pattern=r"\S")]
PriceBasis = Literal["net", "gross"]
WeightUnit = Literal["g", "kg", "oz", "lb"]


class ConfigSection(Struct, forbid_unknown_fields=True, kw_only=True, frozen=True):
    """A TOML table whose keys are the field names.

    Subclasses validate what the field types cannot express in `__post_init__`, and raise `ValueError`.
    """


def validate_range(key: str, value: Decimal | None, minimum: int, maximum: int) -> None:
    """Raise `ValueError` if `value` is set and outside the inclusive range. `Meta` cannot bound a Decimal."""
    if value is not None and not (value.is_finite() and minimum <= value <= maximum):
        raise ValueError(f"{key} must be between {minimum} and {maximum}, not {value}")
