"""Builds ONIX messages."""

import re

from shelfsync.feeds.formats.onix_tags import REFERENCE_NAME_BY_SHORT_TAG

EFFI_ISBN = "9783161484100"
FAUST_ISBN = "9783351024611"


def convert_to_short_tags(content):
    short_tags = {name: tag for tag, name in REFERENCE_NAME_BY_SHORT_TAG.items()}
    return re.sub(
        r"(</?)([A-Z]\w+)", lambda match: match[1] + short_tags.get(match[2], match[2].lower()), content
    )


def build_elements(**content_by_tag):
    return "".join(f"<{tag}>{content}</{tag}>" for tag, content in content_by_tag.items())


def build_price(amount, price_type="04", currency="EUR", extra_xml=""):
    children = build_elements(PriceType=price_type, PriceAmount=amount, CurrencyCode=currency)
    return build_elements(Price=children + extra_xml)


def build_territory(countries):
    return build_elements(Territory=build_elements(CountriesIncluded=countries))


def build_supply(*prices, availability="21", on_hand=2):
    stock = "" if on_hand is None else build_elements(Stock=build_elements(OnHand=on_hand))
    detail = build_elements(ProductAvailability=availability) + stock + "".join(prices)
    return build_elements(ProductSupply=build_elements(SupplyDetail=detail))


def build_title(text, level="01"):
    element = build_elements(TitleElementLevel=level, TitleText=text)
    return build_elements(TitleDetail=build_elements(TitleType="01", TitleElement=element))


def build_product(*blocks, isbn=EFFI_ISBN, notification="03"):
    identifier = build_elements(ProductIDType="15", IDValue=isbn)
    children = build_elements(NotificationType=notification, ProductIdentifier=identifier)
    return build_elements(Product=children + "".join(blocks))


def build_message(*products, release="3.0"):
    return f'<ONIXMessage release="{release}"><Header></Header>{"".join(products)}</ONIXMessage>'
