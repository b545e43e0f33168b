"""A sandbox shop of synthetic books, on which the local classifier can be trained."""

from shelfsync.core.errors import EXIT_ACTION_REQUIRED
from shelfsync.sandbox.synthetic_books import generate_book
from support.classification_harness import API_KEY
from support.harness import GROSS_PRICES_TOML
from support.servers.llm_server import build_classification_response, parse_request_books

COLLECTIONS = ["Kochen", "Reise", "Klassiker"]
# Part of the log message of a training, in the current code and in the release that the upgrade tests run.
TRAINING_LOG_TEXT = " for books with "


def get_expected_collection(sku):
    return sku.split("-")[0]


class CatalogScenario:
    """A shop of synthetic books. Each SKU starts with the title of the book's correct collection."""

    def __init__(self, harness):
        self.harness = harness
        self.shop = harness.shop
        self.feed_books_by_sku = {}
        self._has_unlinked_products = False
        for title in COLLECTIONS:
            self.shop.add_collection(title)
        self.write_config()

    def write_config(self, extra_toml="", choices=COLLECTIONS):
        collections_toml = f"[collections]\nchoices = {choices!r}\n{extra_toml}"
        self.harness.write_config("sku title description", GROSS_PRICES_TOML + collections_toml)

    def add_books(self, count_per_collection, collections=COLLECTIONS, *, is_assigned=False, is_in_feed=True):
        """Create products, and return their SKUs. With `is_assigned`, the merchant assigns them."""
        skus = []
        for collection in collections:
            for _ in range(count_per_collection):
                index = len(self.shop.products)
                book = generate_book(collection, index, word_count=20)
                sku = f"{collection.split()[0]}-{index}"
                self.shop.add_product(sku, 1, title=book.title).description_html = book.description
                if is_assigned:
                    self.shop.add_to_collection(sku, collection)
                if is_in_feed:
                    self.feed_books_by_sku[sku] = book
                skus.append(sku)
        self._has_unlinked_products = True
        return skus

    def sync_collections(self, exit_code=0):
        """Link new products, load the feed, mark and apply. Return the result of the mark."""
        self.link_new_products()
        self.harness("fetch-feeds")
        self.harness("load-feeds")
        result = self.harness("mark-collections", exit_code=exit_code)
        self.harness("apply-collections")
        return result

    def link_new_products(self):
        """Write the feed and link the products, if any were added."""
        if self._has_unlinked_products:
            self.write_feed()
            self.harness("link-products")
            self._has_unlinked_products = False

    def write_feed(self):
        rows = ((sku, book.title, book.description) for sku, book in self.feed_books_by_sku.items())
        self.harness.write_feed(*rows)

    def sync_and_approve(self):
        self.sync_collections(EXIT_ACTION_REQUIRED)
        self.harness.approve_all()
        self.harness("apply-collections")

    def list_assigned_skus(self, skus):
        """Return those of `skus` that are in a collection, and assert that it is the correct one."""
        assigned_skus = [sku for sku in skus if self.shop.get_collection_titles(sku)]
        for sku in assigned_skus:
            assert self.shop.get_collection_titles(sku) == {get_expected_collection(sku)}
        return assigned_skus

    def count_trainings(self):
        query = "SELECT count(DISTINCT run) FROM log WHERE message LIKE ?"
        return self.harness.execute_sql(query, f"%{TRAINING_LOG_TEXT}%")[0][0]

    def get_genre_status(self):
        return self.harness.get_status()["genres"]

    def get_classifier_path(self):
        (path,) = self.harness.database_path.parent.glob("genre-classifier*")
        return path

    def enable_llm(self, llm_server):
        """Configure `llm_server`, and make it answer correctly."""

        def handle_request(request):
            labels_by_title = {
                book.title: get_expected_collection(sku) for sku, book in self.feed_books_by_sku.items()
            }
            answers = []
            for book in parse_request_books(request):
                label = labels_by_title[book["title"]]
                answers.append(
                    {"id": book["id"], "collections": [label if label in COLLECTIONS else "NO_MATCH"]}
                )
            return build_classification_response(answers)

        llm_server.completion_handler = handle_request
        self.harness.write_env_file(
            **self.harness.sandbox.env, OPENAI_API_KEY=API_KEY, OPENAI_BASE_URL=llm_server.url
        )
