"""Parses customs codes and category ids. Shopify rejects a whole request for an invalid one."""

import re

from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.cells import quote_truncated

CATEGORY_ID_PREFIX = "gid://shopify/TaxonomyCategory/"
# Shopify's enum `CountryCode`, without ZZ for an unknown region.
_COUNTRY_CODES_TEXT = """
AC AD AE AF AG AI AL AM AN AO AR AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV BW
BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH ER ES ET FI
FJ FK FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GW GY HK HM HN HR HT HU ID IE IL IM IN IO IQ
IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG
MK ML MM MN MO MQ MR MS MT MU MV MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL
PM PN PS PT PY QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TA TC TD
TF TG TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VN VU WF WS XK YE YT ZA ZM ZW
"""
COUNTRY_CODES = frozenset(_COUNTRY_CODES_TEXT.split())
_COUNTRY_CODE_SYNONYMS = {"UK": "GB", "EL": "GR"}


def parse_country_code(text: str) -> str:
    """Return `text` as one of `COUNTRY_CODES`, or raise `ParseError`."""
    code = _COUNTRY_CODE_SYNONYMS.get(text.upper(), text.upper())
    if code not in COUNTRY_CODES:
        raise ParseError(f"{quote_truncated(text)} is not a two-letter country code such as DE")
    return code


def parse_hs_code(text: str) -> str:
    """Return the digits of the Harmonized System code `text`, or raise `ParseError`."""
    digits = re.sub(r"[\s.-]", "", text)
    if not re.fullmatch(r"[0-9]{6,13}", digits):
        raise ParseError(f"{quote_truncated(text)} is not an HS code of 6 to 13 digits")
    return digits


def parse_category_id(text: str) -> str:
    """Return the global id for a category's global or short id, or raise `ParseError`."""
    if re.fullmatch(rf"{CATEGORY_ID_PREFIX}[a-z0-9-]+", text):
        return text
    # A short id needs a number, because a supplier's own category may have two letters.
    if re.fullmatch(r"[a-z]{2}(-[0-9]+)+", text):
        return CATEGORY_ID_PREFIX + text
    raise ParseError(f"{quote_truncated(text)} is not a Shopify category id such as me-1-3")
