"""The base class of all stored records."""

from typing import Self

from msgspec import Struct


class Record(Struct, frozen=True, gc=False):
    """An immutable table row, or a value that is written to the shop."""

    def is_fulfillment_of(self, desired_value: Self) -> bool:
        """Return whether writing this value leaves nothing of `desired_value` to write."""
        return self == desired_value
