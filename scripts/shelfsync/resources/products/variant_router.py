"""Gathers the inputs of `choose_product` from the shop and the database, and holds the SKUs with a tie."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from shelfsync.db.database import open_transaction
from shelfsync.engine import pending
from shelfsync.model.changes import Reason
from shelfsync.model.product_content import OptionPairs
from shelfsync.model.product_identity import normalize_title
from shelfsync.model.products import LinkProblem, Product
from shelfsync.resources.products import fields
from shelfsync.resources.products.pending_variants import PendingVariant
from shelfsync.resources.products.product_choice import (
    CandidateProduct,
    JoiningRow,
    ProductChoice,
    choose_product,
)
from shelfsync.resources.products.remote_product import RemoteProduct, fetch_remote_product
from shelfsync.resources.products.variant_options import OptionRanking, get_populated_options
from shelfsync.resources.publication.rules import has_hidden_tag
from shelfsync.shopify.client import ShopifyClient
from shelfsync.store import product_contents, product_groups, products, variants
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import PRODUCT

AMBIGUOUS_PRODUCT_MESSAGE = "a new SKU fits several products of its group equally well"
_MAX_TITLES_IN_MESSAGE = 3


class VariantRoutes(NamedTuple):
    """The destinations of one round's new variants. A variant that is in neither mapping is not sent."""

    additions_by_product_id: dict[str, list[PendingVariant]]
    # The variants that get a new product.
    creations_by_group: dict[str, list[PendingVariant]]
    remote_products_by_id: dict[str, RemoteProduct]


class VariantRouter:
    """Assigns the new SKUs of groups to products."""

    def __init__(
        self, run: RunContext, shop: ShopifyClient, find_imported_id: Callable[[PendingVariant], str | None]
    ) -> None:
        """`find_imported_id` returns the product of a group that no linked variant belongs to, if any."""
        self._run = run
        self._db = run.db
        self._shop = shop
        self._find_imported_id = find_imported_id
        self._ranking = OptionRanking(*run.config.list_product_settings())

    def route_variants(self, variants_by_group: Mapping[str, list[PendingVariant]]) -> VariantRoutes:
        """Return where each variant goes, judged by the current state of its group's products."""
        product_ids_by_group = product_groups.get_product_ids_by_group(self._db, variants_by_group)
        for group_key in variants_by_group.keys() - product_ids_by_group.keys():
            imported_id = self._find_imported_id(variants_by_group[group_key][0])
            product_ids_by_group[group_key] = [imported_id] if imported_id else []
        product_ids = {product_id for ids in product_ids_by_group.values() for product_id in ids}
        routes = VariantRoutes(defaultdict(list), defaultdict(list), self._fetch_products(product_ids))
        candidates_by_id = self._build_candidates(routes.remote_products_by_id)

        ties = []
        for group_key, new_variants in variants_by_group.items():
            ids = filter(candidates_by_id.__contains__, product_ids_by_group[group_key])
            candidates = [candidates_by_id[product_id] for product_id in ids]
            for variant in new_variants:
                choice = (
                    choose_product(self._build_row(variant), candidates) if candidates else ProductChoice()
                )
                if choice.tied_products and not variant.change.is_approved:
                    ties.append((variant.change, _format_tie(choice)))
                elif choice.product:
                    routes.additions_by_product_id[choice.product.id].append(variant)
                else:
                    routes.creations_by_group[group_key].append(variant)
        with open_transaction(self._db):
            for change, message in ties:
                reason = Reason.AMBIGUOUS_PRODUCT
                if pending.hold_change(self._db, PRODUCT, change, reason, message, AMBIGUOUS_PRODUCT_MESSAGE):
                    self._run.log.warning(f"product is held: {message}.", change.sku)
        return routes

    def _fetch_products(self, product_ids: set[str]) -> dict[str, RemoteProduct]:
        """Return the products that exist, and unlink the variants of those that were deleted."""
        results = dict(self._shop.run_in_parallel(partial(fetch_remote_product, self._shop), product_ids))
        if deleted_ids := [product_id for product_id, product in results.items() if product is None]:
            with open_transaction(self._db):
                variant_lists = product_groups.get_variants_by_product_id(self._db, deleted_ids).values()
                skus = [variant.sku for linked_variants in variant_lists for variant in linked_variants]
                variants.unlink_variants(self._db, skus, LinkProblem.DELETED)
                message = variants.get_problem_message(self._db, LinkProblem.DELETED)
                for sku in skus:
                    self._run.log.warning(f"Set aside: {message}.", sku)
        return {product_id: product for product_id, product in results.items() if product}

    def _build_candidates(self, remote_products: Mapping[str, RemoteProduct]) -> dict[str, CandidateProduct]:
        db = self._db
        variants_by_product_id = product_groups.get_variants_by_product_id(db, remote_products)
        candidates_by_id = {}
        for product in products.get_products_by_id(db, remote_products).values():
            remote_product = remote_products[product.id]
            skus = [variant.sku for variant in variants_by_product_id[product.id]]
            contents = product_contents.get_last_applied_by_sku(db, skus).values()
            is_archived_by_sync = any(content.is_archived for content in contents)
            candidates_by_id[product.id] = CandidateProduct(
                product.id,
                remote_product.title,
                is_sellable=self._is_sellable(product, remote_product, is_archived_by_sync),
                is_imported=remote_product.is_imported,
                row_titles={title for content in contents if (title := content.variant.identity.title)},
                row_option_values=[
                    _casefold_options(fields.OPTIONS.get_value(content) or []) for content in contents
                ],
            )
        return candidates_by_id

    def _is_sellable(
        self, product: Product, remote_product: RemoteProduct, is_archived_by_sync: bool
    ) -> bool:
        """Return whether the product is on the storefront, or only shelfsync has kept it from there."""
        creates_drafts = any(
            settings.status == "draft" for settings in self._run.config.list_product_settings()
        )
        is_imported_draft = (
            remote_product.is_imported
            and product.published is None
            and (creates_drafts or product.created_at is not None)
        )
        if remote_product.status == "ARCHIVED":
            return is_archived_by_sync
        if remote_product.status == "DRAFT":
            return is_imported_draft
        is_unpublished_by_sync = product.published == 0 or has_hidden_tag(remote_product.tags)
        return remote_product.is_published or is_unpublished_by_sync or is_imported_draft

    def _build_row(self, variant: PendingVariant) -> JoiningRow:
        titles = (variant.content.variant.identity.title, fields.TITLE.get_value(variant.content))
        settings = self._run.config.get_product_settings(variant.creation.settings_feed)
        return JoiningRow(
            {normalize_title(title) for title in titles if title},
            _casefold_options(variant.option_pairs),
            self._ranking.list_condition_option_names(variant.option_pairs),
            is_grouped_by_barcode="{barcode}" in settings.group_by,
        )


def _casefold_options(option_pairs: OptionPairs) -> dict[str, str]:
    return {name: value.casefold() for name, value in get_populated_options(option_pairs).items()}


def _format_tie(choice: ProductChoice) -> str:
    titles = " and ".join(repr(product.title) for product in choice.tied_products[:_MAX_TITLES_IN_MESSAGE])
    result = f"adds it to {choice.product.title!r}" if choice.product else "creates a new product for it"
    return (
        f"the SKU fits {titles} equally well. Add it to the right product in the admin, or approve it, "
        f"which {result}"
    )
