"""Collects the training examples: overrides, manual memberships and LLM answers, in that precedence."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain

from shelfsync.config.collections import CollectionsConfig
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import FeedConflictError
from shelfsync.db.sql import encode_json_list
from shelfsync.offers.listing import ListingBatch
from shelfsync.offers.view import FeedView, open_feed_views
from shelfsync.resources.collections.book import Book, build_book, compute_work_key
from shelfsync.resources.collections.llm import answer_cache
from shelfsync.resources.collections.manual_memberships import CollectionIdsByProductId
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid
from shelfsync.store import classified_products, genre_answers
from shelfsync.store.classified_products import ProductIdentifiers
from shelfsync.store.context import RunContext

PRODUCT_BATCH_SIZE = 2000
# Training samples its examples, so it would discard any further products.
MAX_PRODUCTS_TO_FETCH = 10_000

# A book and its choices. An empty list means `NO_MATCH`.
LabelledBook = tuple[Book, list[str]]
# A product, its book if a feed describes it, and its choices.
_LabelledProduct = tuple[ProductIdentifiers, Book | None, list[str]]
_BatchLabeller = Callable[[list[ProductIdentifiers], Mapping[str, FeedView]], Iterator[_LabelledProduct]]


class TrainingDataSource:
    """Counts and reads the shop's labelled books. Predictions and rules are never used as labels."""

    def __init__(
        self,
        run: RunContext,
        settings: CollectionsConfig,
        collection_ids_by_name: Mapping[str, str],
        manual_memberships: CollectionIdsByProductId,
    ) -> None:
        self._run = run
        self._settings = settings
        self._collection_ids_by_name = collection_ids_by_name
        self._manual_memberships = dict(manual_memberships)
        if manual_memberships:
            # shelfsync may have added these memberships itself, under a database that was lost.
            for product_id in classified_products.list_relinked_imported_product_ids(run.db):
                self._manual_memberships.pop(product_id, None)

    def count_by_label(self) -> Counter[str]:
        """Count the examples by origin and collections, which shows changes without reading any text.

        The keys are stored in the training record, so their format must not change.
        """
        label_counts = genre_answers.count_answers_by_collections(self._run.db)
        for collection_ids, product_count in Counter(self._manual_memberships.values()).items():
            label_counts[f"merchant {encode_json_list(sorted(collection_ids))}"] = product_count
        label_counts.update(f"override {names}" for names in self._settings.overrides.values())
        return label_counts

    def read_examples(self, shop: ShopifyClient) -> Iterator[LabelledBook]:
        """Yield each labelled work once. A manual label on any copy takes precedence over an LLM answer."""
        examples = self._iter_labelled_books(shop, self._attach_manual_labels)
        if genre_answers.count_answers_by_collections(self._run.db):
            examples = chain(examples, self._iter_labelled_books(shop, self._attach_llm_labels))
        seen_work_keys: set[str] = set()
        for book, labels in examples:
            work_key = compute_work_key(book)
            if work_key not in seen_work_keys:
                seen_work_keys.add(work_key)
                yield book, labels

    def _iter_labelled_books(
        self, shop: ShopifyClient, attach_labels: _BatchLabeller
    ) -> Iterator[LabelledBook]:
        """Yield the products that `attach_labels` labels, with their text from the feeds or else the shop."""
        views = open_feed_views(self._run.db, self._run.config)
        products_to_fetch: list[tuple[ProductIdentifiers, list[str]]] = []
        for batch in classified_products.iter_product_batches(self._run.db, PRODUCT_BATCH_SIZE):
            for product, book, labels in attach_labels(batch, views):
                if book is None:
                    products_to_fetch.append((product, labels))
                else:
                    yield book, labels
        sampling_step = len(products_to_fetch) // MAX_PRODUCTS_TO_FETCH + 1
        yield from _fetch_books(shop, products_to_fetch[::sampling_step])

    def _attach_manual_labels(
        self, products: list[ProductIdentifiers], views: Mapping[str, FeedView]
    ) -> Iterator[_LabelledProduct]:
        """Yield those of `products` that have an override or manual memberships."""
        labels_by_product = {}
        for product in products:
            labels = self._get_manual_labels(product)
            if labels is not None:
                labels_by_product[product] = labels
        books_by_sku = _load_books_by_sku(views, [product.sku for product in labels_by_product])
        for product, labels in labels_by_product.items():
            yield product, books_by_sku.get(product.sku), labels

    def _attach_llm_labels(
        self, products: list[ProductIdentifiers], views: Mapping[str, FeedView]
    ) -> Iterator[_LabelledProduct]:
        """Yield those of `products` that have an LLM answer and no manual label."""
        products = [product for product in products if self._get_manual_labels(product) is None]
        books_by_sku = _load_books_by_sku(views, [product.sku for product in products])
        work_keys = [
            compute_work_key(books_by_sku.get(product.sku) or Book(isbn=product.barcode or ""))
            for product in products
        ]
        # Invalidated answers are excluded, because the merchant wants them replaced.
        valid_work_keys = genre_answers.get_answered_work_keys(self._run.db, work_keys)
        answers = answer_cache.get_cached_assignments(self._run.db, self._settings, list(valid_work_keys))
        for product, work_key in zip(products, work_keys, strict=True):
            if work_key in answers:
                yield product, books_by_sku.get(product.sku), answers[work_key].collections

    def _get_manual_labels(self, product: ProductIdentifiers) -> list[str] | None:
        """Return the choices from the product's override or manual memberships, or None if it has neither."""
        override = self._settings.overrides.get(product.sku)
        if override is not None:
            return self._list_choices({self._collection_ids_by_name[name] for name in override})
        if product.product_id in self._manual_memberships:
            return self._list_choices(self._manual_memberships[product.product_id])
        return None

    def _list_choices(self, collection_ids: Collection[str]) -> list[str]:
        """Return the configured choices that refer to one of `collection_ids`."""
        return [
            choice
            for choice in self._settings.choices
            if self._collection_ids_by_name[choice] in collection_ids
        ]


def _load_books_by_sku(views: Mapping[str, FeedView], skus: list[str]) -> dict[str, Book]:
    """Return the book for each of `skus` that has a row in a title feed and no feed conflict."""
    books_by_sku = {}
    for listing in ListingBatch(views, skus).list_listings():
        with suppress(FeedConflictError):
            if listing.get_rows_by_feed("title"):
                books_by_sku[listing.sku] = build_book(listing)
    return books_by_sku


def _fetch_books(
    shop: ShopifyClient, labelled_products: list[tuple[ProductIdentifiers, list[str]]]
) -> Iterator[LabelledBook]:
    """Yield books with the shop's title and description, for products that have left the feeds."""
    for batch in iter_batches(labelled_products, MAX_LIST_LENGTH):
        product_gids = [format_gid("Product", product.product_id) for product, _ in batch]
        nodes_by_gid = shop.fetch_nodes_by_id("CollectionExamples", product_gids, MAX_LIST_LENGTH)
        for product_gid, (product, labels) in zip(product_gids, batch, strict=True):
            node = nodes_by_gid[product_gid]
            if node:
                book = Book(node["title"], description=node["descriptionHtml"], isbn=product.barcode or "")
                yield book, labels
