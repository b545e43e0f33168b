"""Decides which products and variants are published in the Online Store, and builds the mutations.

A sold-out product gets `HIDDEN_TAG` before it is unpublished, and only a tagged product is published again.
The tag therefore distinguishes the sync's own unpublishing from the merchant's, even if the database is lost.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from shelfsync.engine.merge import MergeAction, merge_scalar
from shelfsync.model.changes import PendingChange, Priority
from shelfsync.model.publication import PageValue, StorefrontState, VariantVisibilityState, VisibilityValue

HIDDEN_TAG = "shelfsync-hidden"

# A product passes through the tagged state in both directions. The texts are public values of `changes.new`.
STATE_PUBLISHED = PageValue("shown")
STATE_PUBLISHED_AND_TAGGED = PageValue("shown and tagged")
STATE_HIDDEN = PageValue("hidden")


class OffStorefrontReason(Enum):
    """Why customers cannot see a product or variant. `StorefrontState` describes the underlying facts."""

    VARIANT_DRAFT = auto()
    PRODUCT_DRAFT = auto()
    AWAITING_FIRST_PUBLICATION = auto()
    PRODUCT_HIDDEN = auto()
    PRODUCT_ARCHIVED = auto()
    UNPUBLISHED_MANUALLY = auto()
    VARIANT_HIDDEN = auto()


class Mutation(NamedTuple):
    """The name of a document in `shopify/graphql/`, and its variables."""

    name: str
    variables: dict[str, Any]


class ProductStep(NamedTuple):
    """One mutation towards a product's desired state, with the states before and after it."""

    mutation: Mutation
    old_state: PageValue
    new_state: PageValue


def get_off_storefront_reason(state: StorefrontState) -> OffStorefrontReason | None:
    """Return the first reason that applies to `state`, or None if the subject is on the storefront."""
    if state.is_variant_draft:
        return OffStorefrontReason.VARIANT_DRAFT
    if state.status == "DRAFT":
        return OffStorefrontReason.PRODUCT_DRAFT
    if state.awaits_first_publication:
        return OffStorefrontReason.AWAITING_FIRST_PUBLICATION
    if state.is_product_hidden:
        return OffStorefrontReason.PRODUCT_HIDDEN
    if state.status != "ACTIVE":
        return OffStorefrontReason.PRODUCT_ARCHIVED
    if not state.is_product_published:
        return OffStorefrontReason.UNPUBLISHED_MANUALLY
    if state.is_variant_hidden:
        return OffStorefrontReason.VARIANT_HIDDEN
    return None


def is_on_storefront(state: StorefrontState) -> bool:
    """Return whether customers can see the product or variant that is in `state`."""
    return get_off_storefront_reason(state) is None


def has_hidden_tag(tags: Iterable[str]) -> bool:
    """Return whether `tags` contains `HIDDEN_TAG`, ignoring case as Shopify does."""
    return HIDDEN_TAG in map(str.lower, tags)


def is_published_manually(is_published_in_shop: bool) -> bool:
    """Return whether the merchant has overridden the state of a subject that the sync left unpublished."""
    action = merge_scalar(last_applied=False, desired=False, remote=is_published_in_shop)
    return action is MergeAction.KEEP_OVERRIDE


def build_publication_mutation(subject_gid: str, publication_id: str, *, should_publish: bool) -> Mutation:
    """Return the mutation that publishes or unpublishes the product or variant with `subject_gid`."""
    name = "Publish" if should_publish else "Unpublish"
    return Mutation(name, {"id": subject_gid, "publicationId": publication_id})


def plan_product_step(
    product_gid: str, publication_id: str, desired_state: PageValue, *, is_published: bool, is_tagged: bool
) -> ProductStep | None:
    """Return the next step towards `desired_state`, or None if that is reached or the merchant overrides it.

    `is_published` and `is_tagged` are the product's current state in the shop.
    """
    should_publish = desired_state == STATE_PUBLISHED
    # The sync never leaves an untagged product unpublished, and a tagged one is in the state that it applied.
    last_applied = is_published if is_tagged else True
    action = merge_scalar(last_applied, should_publish, is_published)
    tag_variables = {"id": product_gid, "tags": [HIDDEN_TAG]}
    if action is MergeAction.WRITE:
        if not is_tagged:
            return ProductStep(
                Mutation("TagsAdd", tag_variables), STATE_PUBLISHED, STATE_PUBLISHED_AND_TAGGED
            )
        mutation = build_publication_mutation(product_gid, publication_id, should_publish=should_publish)
        if should_publish:
            return ProductStep(mutation, STATE_HIDDEN, STATE_PUBLISHED_AND_TAGGED)
        return ProductStep(mutation, STATE_PUBLISHED_AND_TAGGED, STATE_HIDDEN)
    if is_tagged and should_publish:
        return ProductStep(Mutation("TagsRemove", tag_variables), STATE_PUBLISHED_AND_TAGGED, STATE_PUBLISHED)
    return None


def decide_variant_visibility(
    variant_states: Sequence[VariantVisibilityState],
    is_grouping_enabled: bool,
    *,
    shows_sold_out: bool = False,
) -> Iterator[PendingChange[VisibilityValue]]:
    """Yield the changes for the variants of one product.

    A sold-out variant is unpublished only while another variant is published and has stock. It is published
    again when it has stock, when grouping is disabled, or if `shows_sold_out`.
    """

    def can_be_hidden(variant: VariantVisibilityState) -> bool:
        return variant.is_managed and is_on_storefront(variant.product_state)

    def may_be_hidden_already(variant: VariantVisibilityState) -> bool:
        if variant.is_published is not None:
            return not variant.is_published
        # Before the database was lost, the sync may have hidden a variant that is sold out in the snapshot.
        return variant.is_sold_out_in_snapshot and len(variant_states) > 1 and can_be_hidden(variant)

    # If every variant's creation was undone, the product is archived instead.
    kept_states = [variant for variant in variant_states if not variant.is_creation_undone]
    for variant in variant_states:
        is_known_hidden = variant.is_published is not None and not variant.is_published
        if kept_states and variant.is_creation_undone and not is_known_hidden:
            yield PendingChange(variant.sku, VisibilityValue(False), priority=Priority.HIGH)

    has_variant_for_sale = any(
        variant.has_stock and not may_be_hidden_already(variant) for variant in kept_states
    )
    for variant in kept_states:
        if variant.has_stock or not is_grouping_enabled:
            if may_be_hidden_already(variant):
                yield PendingChange(variant.sku, VisibilityValue(True), priority=Priority.HIGH)
        elif shows_sold_out:
            # A variant whose state is unknown may have been unpublished by the merchant.
            if variant.is_published is not None and not variant.is_published:
                yield PendingChange(variant.sku, VisibilityValue(True), priority=Priority.LOW)
        elif has_variant_for_sale and not variant.has_pending_stock:
            is_known_hidden = variant.is_published is not None and not variant.is_published
            if can_be_hidden(variant) and not is_known_hidden:
                yield PendingChange(variant.sku, VisibilityValue(False), priority=Priority.LOW)
