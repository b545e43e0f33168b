"""Seeds the demo's shop with collections, a few products and six months of synthetic orders."""

import random
import time
from typing import NamedTuple

from shelfsync.sandbox.orders import place_customer_order
from shelfsync.sandbox.shop import SECONDS_PER_DAY, Shop
from shelfsync.sandbox.synthetic_books import KEYWORDS_BY_COLLECTION, generate_book


class _SeedProduct(NamedTuple):
    sku: str
    title: str
    quantity: int
    price: str
    cost: str | None
    sales_weight: int


COLLECTION_TITLES = ("Krimi & Thriller", "Kochen", "Reise", "Klassiker", "Fremdsprachig")
PRODUCTS = (
    _SeedProduct("B-1003", "Das Fräulein von Scuderi", 2, "3.99", "1.20", 3),
    _SeedProduct("B-1006", "Praktisches Kochbuch", 1, "9.99", "3.60", 4),
    _SeedProduct("B-1007", "Der Schimmelreiter", 5, "8.00", "4.20", 6),
    # The bag is in no feed.
    _SeedProduct("TASCHE", "Stofftasche", 9, "4.50", None, 1),
)
ORDER_HISTORY_DAYS = 180
ORDER_COUNT = 180
BOOKS_PER_COLLECTION = 40


def seed_demo_shop(shop: Shop) -> None:
    """Add the demo's collections, products and orders to an empty `shop`."""
    for title in COLLECTION_TITLES:
        shop.add_collection(title)
    for product in PRODUCTS:
        # Enough stock for every order. The final quantity is set below.
        shop.add_product(
            product.sku, ORDER_COUNT, title=product.title, price=product.price, cost=product.cost
        )
    _add_training_books(shop)
    _add_order_history(shop)
    for product in PRODUCTS:
        shop.set_quantity(product.sku, product.quantity)


def _add_training_books(shop: Shop) -> None:
    for collection_title in KEYWORDS_BY_COLLECTION:
        for index in range(BOOKS_PER_COLLECTION):
            book = generate_book(collection_title, index, word_count=index % 8, rare_word_count=index % 7)
            sku = f"{collection_title[:2].upper()}-{index}"
            shop.add_product(sku, title=book.title).description_html = book.description
            shop.add_to_collection(sku, collection_title)


def _add_order_history(shop: Shop) -> None:
    rng = random.Random(1)
    skus = [product.sku for product in PRODUCTS]
    weights = [product.sales_weight for product in PRODUCTS]
    for days_ago in sorted(rng.choices(range(1, ORDER_HISTORY_DAYS), k=ORDER_COUNT), reverse=True):
        quantities_by_sku = dict.fromkeys(rng.choices(skus, weights=weights, k=rng.randint(1, 3)), 1)
        order = place_customer_order(
            shop,
            quantities_by_sku,
            created_at=time.time() - days_ago * SECONDS_PER_DAY,
            email=f"reader{rng.randrange(60)}@example.com",
            discount_percent=10 if rng.random() < 0.1 else 0,
        )
        shop.fulfil_order(order)
        if rng.random() < 0.05:
            shop.refund_order(order, quantities_by_sku)
