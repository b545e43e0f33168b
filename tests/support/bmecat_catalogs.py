"""Builds BMEcat 2005 catalogs."""

from support.onix_messages import build_elements


def build_price(amount, price_type="net_list", **children):
    content = build_elements(PRICE_AMOUNT=amount, **{"TAX": "0.19"} | children)
    return f'<PRODUCT_PRICE price_type="{price_type}">{content}</PRODUCT_PRICE>'


def build_details(*prices, **children):
    return build_elements(PRODUCT_PRICE_DETAILS=build_elements(**children) + "".join(prices))


def build_article(sku, *elements, mode="new"):
    details = build_elements(
        SUPPLIER_PID=sku, PRODUCT_DETAILS=build_elements(DESCRIPTION_SHORT=f"Part {sku}")
    )
    return f'<PRODUCT mode="{mode}">{details}{"".join(elements)}</PRODUCT>'


def build_catalog(*articles, transaction="T_NEW_CATALOG", currency="EUR"):
    header = build_elements(HEADER=build_elements(CATALOG=build_elements(CURRENCY=currency)))
    return f'<BMECAT version="2005">{header}<{transaction}>{"".join(articles)}</{transaction}></BMECAT>'


def build_first_price_columns(price_type):
    """Return the price columns that `init` of release 0.2 wrote."""
    path = f"PRODUCT_PRICE_DETAILS[1]/PRODUCT_PRICE[@price_type='{price_type}'][1]"
    return {"price": f"{path}/PRICE_AMOUNT", "tax_rate": f"{path}/TAX"}
