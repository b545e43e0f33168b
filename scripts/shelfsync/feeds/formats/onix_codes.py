"""The values of the ONIX code lists that decide whether a product is sold, and at which price."""

from shelfsync.model.candidate_prices import PriceType

# Lists 65 and 54. Every other availability is not for sale.
PRINT_ON_DEMAND_CODES = ("23", "MD")
AVAILABLE_CODES = ("20", "21", "IP", *PRINT_ON_DEMAND_CODES)
# Units on hand are for sale from the release date on.
ANNOUNCED_AVAILABILITY_CODES = ("10", "12", "NP")
AVAILABLE_IF_ON_HAND_CODES = ("", "11", "22", "NY", "TO", *ANNOUNCED_AVAILABILITY_CODES)

# Lists 64 and 68: cancelled, postponed, withdrawn, recalled, or not sold separately or in the market.
UNSALEABLE_STATUS_CODES = ("01", "03", "11", "12", "13", "15", "16", "17")
# List 71: the restrictions that allow an online shop to sell to consumers, and those that do not.
HARMLESS_RESTRICTION_TYPES = ("09", "12", "15", "16", "99")
PROHIBITING_RESTRICTION_TYPES = ("01", "02", "03", "04", "05", "06", "07", "08", "10", "13", "14")
# List 46. The types 07 and 08 are subject to the record's restrictions.
IS_FOR_SALE_BY_RIGHTS_TYPE = dict.fromkeys(("01", "02", "07", "08"), True) | dict.fromkeys(
    ("03", "04", "05", "06"), False
)
# Lists 150 and 7: downloads, online content and licences. `*` is a wildcard.
DIGITAL_FORMS = ("E*", "L*", "AJ", "AN", "AO", "DG", "DH")
# The region ECZ of list 49.
EURO_COUNTRIES = "AD AT BE BG CY DE EE ES FI FR GR HR IE IT LT LU LV MC ME MT NL PT SI SK SM VA"

# List 59, and list 167. Any other qualifier or condition reserves a price for particular buyers.
CONSUMER_PRICE_QUALIFIERS = ("", "00", "05")
HARMLESS_PRICE_CONDITIONS = ("00", "01", "03")

# List 58.
COST_PRICE_TYPE = "05"
_NON_RETAIL_PRICE_TYPES = ("05", "06", "07", "08", "09", "15", "17", "25", "27", "32", "35", "36", "37")
# The gross and the net type of each rank, and whether they are fixed. 33 and 34 are an importer's 03 and 04.
_RETAIL_TYPES_BY_RANK = (
    ("04 34", "03 33", True),
    ("42", "41", True),
    ("14", "13", True),
    ("24", "23", True),
    ("02", "01", False),
    ("12", "11", False),
    ("22", "21", False),
    ("", "31", False),
)
_RETAIL_PRICE_TYPES = {
    code: PriceType((100 if is_fixed else 200) + 2 * index + offset, basis, is_fixed)
    for index, (gross_codes, net_codes, is_fixed) in enumerate(_RETAIL_TYPES_BY_RANK)
    for offset, (basis, codes) in enumerate((("gross", gross_codes), ("net", net_codes)))
    for code in codes.split()
}
_TEMPORARY_PRICE_TYPES = ("11", "12", "13", "14", "21", "22", "23", "24")


def is_known_price_type(code: str) -> bool:
    """Return whether `code` is a value of list 58."""
    return code in _RETAIL_PRICE_TYPES or code in _NON_RETAIL_PRICE_TYPES


def get_retail_price_type(code: str, *, has_end_date: bool) -> PriceType | None:
    """Return the type of a retail price, or None for another price.

    A fixed price precedes a recommended one. A special or pre-publication price precedes the regular price
    only if it ends. An unknown type may be binding, so it precedes all others.
    """
    price_type = _RETAIL_PRICE_TYPES.get(code)
    if price_type is None:
        return None if not code or code in _NON_RETAIL_PRICE_TYPES else PriceType(is_fixed=True)
    is_preferred = has_end_date and code in _TEMPORARY_PRICE_TYPES
    return price_type._replace(rank=price_type.rank - 50) if is_preferred else price_type
