"""Generates local ids: the part of a global id after `gid://shopify/Type/`."""

import itertools
import random

from shelfsync.sandbox.options import Options

# Shopify's ids before 2027-01-18 were ascending, and did not fit in 32 bits.
FIRST_RISING_ID = 8_000_000_001
# A prime, so that multiplying by a constant permutes the numbers below it, and no id repeats.
_MODULUS = 999_999_937
_MULTIPLIER = 618_033_989


class IdGenerator:
    """Generates a sequence of unique local ids, determined by the option `id_seed`."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._random = random.Random(options.id_seed)
        self._offset = self._random.randrange(_MODULUS)
        self._counter = itertools.count()

    def generate_id(self) -> str:
        """Return an unused id: of a random form and in no order, unless `rising_ids` is set."""
        index = next(self._counter)
        if self._options.rising_ids:
            return str(FIRST_RISING_ID + index)
        value = (self._offset + index * _MULTIPLIER) % _MODULUS + 1
        match self._random.randrange(7):
            case 0:
                return str(value)
            case 1:
                return str(2**53 + value)
            case 2:
                return str(2**62 + value)
            case 3:
                return str(2**63 + value)
            case 4:
                # A conversion to a number loses the leading zero.
                return f"0{value}"
            case 5:
                # SQLite evaluates it as false, and a case conversion changes it.
                return f"Zq{value:x}"
            case _:
                # Not valid in a GraphQL name.
                return f"K{value:X}-k_{value:032x}"
