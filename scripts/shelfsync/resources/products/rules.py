"""Decides the pending product change of a SKU. Pure functions."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.core.hashing import compute_fingerprint
from shelfsync.model.changes import Blocker, ChangeStatus, PendingChange, Priority, Reason
from shelfsync.model.product_content import (
    EMPTY_CONTENT,
    CreationSettings,
    FeedContent,
    ProductContent,
    SkuContent,
    UpdatePolicy,
)
from shelfsync.model.product_identity import ProductIdentity, detect_identity_change
from shelfsync.model.products import Product, ProductValue, Variant
from shelfsync.resources.products import content_diff, fields
from shelfsync.resources.products.field_spec import FieldKind
from shelfsync.resources.products.optional_fields import CHANNELS

# Stored in the queue and in holds, and shown to users.
ANOMALY_RULES_CHANGED = "changed rules"
ANOMALY_FIELDS_CLEARED = "blanked"
ANOMALY_REWRITTEN = "rewritten"
ANOMALY_RETAXED = "retaxed"
ANOMALY_CATALOG_REPLACED = "replaced"
ANOMALY_REGROUPED = "regrouped"
UNPUBLISHED_MESSAGE = "an earlier import created the product, and it is not in the Online Store"
# The key under which `ProductsConfig.get_update_policies` has the condition's policy.
CONDITION_KEY = fields.CONDITION.key
_CREATION_ONLY_KEYS = frozenset(fields.filter_keys(fields.FIELD_SPECS, FieldKind.CREATION_ONLY))

PendingProductChange = PendingChange[ProductValue]


class ProductDecision(NamedTuple):
    """What a mark stores for one SKU. Except in `change`, None leaves the stored value as it is."""

    change: PendingProductChange | None = None
    # The content that `change` refers to.
    desired_content: SkuContent | None = None
    # Becomes the last applied content without a write.
    last_applied_content: SkuContent | None = None
    # The variant's group from now on. "" means none until its identity change has been applied.
    group_key: str | None = None
    # Clears `Variant.unverified_condition`.
    is_condition_verified: bool = False


class LinkedVariant(NamedTuple):
    """A SKU that is in the shop, with the facts about its stock and price that a decision depends on."""

    variant: Variant
    product: Product
    has_siblings: bool
    # The group of its feed row, which may differ from `variant.group_key`.
    group_key: str | None = None
    is_sold_out: bool = False
    stale_price_reason: str | None = None
    has_price_jump: bool = False
    is_matched_by_sku: bool = True
    # Whether its row has moved to another group without the rest of the product.
    has_left_product: bool = False

    @property
    def is_primary_variant(self) -> bool:
        return self.variant.sku == self.product.primary_sku

    @property
    def is_new_primary_variant(self) -> bool:
        """Whether the product's content was last stored with another variant's."""
        return self.is_primary_variant and self.product.product_content_hash not in (
            None,
            self.variant.content_hash,
        )


def decide_product_creation(
    sku: str,
    feed_content: FeedContent,
    creation: CreationSettings,
    price_feed_name: str,
    duplicate_sku: str | None,
) -> ProductDecision:
    """Return the change that creates `sku`.

    It waits while `price_feed_name` is suspect, and while `duplicate_sku` is on sale.
    """
    desired = content_diff.replace_variant(content_diff.apply_feed_content(feed_content), creation=creation)
    value = ProductValue(compute_fingerprint(desired), 1 if creation.status == "active" else None)
    change = PendingChange(
        sku, value, priority=Priority.LOW, feed=price_feed_name, blocked_by=Blocker.SUSPECT_LOAD
    )
    if duplicate_sku:
        message = f"{duplicate_sku} shows the same article, and is still on sale although its row has gone"
        change = replace(
            change, base_status=ChangeStatus.WAITING, blocked_by=Blocker.DUPLICATE_PRODUCT, message=message
        )
    return ProductDecision(change, desired)


def decide_initial_sync(
    sku: str, feed_content: FeedContent, group_key: str | None, *, is_unpublished_import: bool
) -> ProductDecision:
    """Return the decision for a newly linked SKU, whose feed content counts as already applied.

    Only the tax collections and the fields that have a policy are compared with the shop at once.
    """
    desired = content_diff.apply_feed_content(feed_content)
    last_applied = desired
    if desired.policies or fields.TAX.get_value(desired):
        last_applied = content_diff.replace_fields(desired, {fields.TAX.key: None})
        last_applied = content_diff.replace_policies(last_applied, dict.fromkeys(desired.policies))
    if is_unpublished_import:
        # Either the database was lost during the import, or the merchant has unpublished the product.
        value = ProductValue(compute_fingerprint(desired), 1)
        change = PendingChange(
            sku, value, ChangeStatus.HELD, Reason.UNPUBLISHED, UNPUBLISHED_MESSAGE, priority=Priority.HIGH
        )
        return ProductDecision(change, desired, last_applied, group_key)
    if last_applied is not desired and content_diff.has_pending_work(last_applied, desired):
        change = PendingChange(sku, ProductValue(compute_fingerprint(desired)), priority=Priority.HIGH)
        return ProductDecision(change, desired, last_applied, group_key)
    return ProductDecision(None, None, desired, group_key)


def decide_product_update(
    linked_variant: LinkedVariant,
    stored_content: SkuContent,
    feed_content: FeedContent,
    rebuild_content: Callable[[], FeedContent] | None = None,
) -> ProductDecision:
    """Return the change that applies `feed_content` to `stored_content`, the last applied content.

    If the SKU has a new identity, nothing of the old content is retained. `rebuild_content` then returns the
    feed content as it is without regard to the last applied one.
    """
    group_key = linked_variant.group_key
    last_applied = _complete_last_applied(linked_variant, stored_content, feed_content)
    desired = _build_desired_content(last_applied, feed_content)
    has_new_identity = _has_new_identity(linked_variant, last_applied, desired)
    if linked_variant.has_left_product and not (has_new_identity and linked_variant.has_siblings):
        return _decide_group_move(linked_variant, last_applied)
    if has_new_identity:
        if not linked_variant.has_siblings:
            desired = _replace_all_fields(
                last_applied, rebuild_content() if rebuild_content else feed_content
            )
            group_key = "" if group_key else None
        elif _has_left_product(linked_variant, last_applied, desired):
            return _decide_retirement(linked_variant, last_applied)
        else:
            desired = _replace_variant_fields(last_applied, desired, feed_content)

    should_publish = linked_variant.product.published == 0 and linked_variant.is_primary_variant
    is_stored = not linked_variant.is_new_primary_variant
    if not (should_publish or content_diff.has_pending_work(last_applied, desired)):
        # Store the current rules fingerprint, or the next change would be attributed to changed rules.
        if is_stored and desired == content_diff.replace_variant(stored_content, creation=None):
            return ProductDecision(group_key=group_key)
        return ProductDecision(last_applied_content=desired, group_key=group_key)

    anomaly_type = None if should_publish else _get_anomaly_type(linked_variant, last_applied, desired)
    change = PendingChange(
        linked_variant.variant.sku,
        ProductValue(compute_fingerprint(desired), 1 if should_publish else None),
        priority=Priority.HIGH,
        anomaly_type=anomaly_type,
        anomaly_signal=anomaly_type,
    )
    if linked_variant.stale_price_reason and detect_identity_change(
        last_applied.variant.identity, desired.variant.identity, is_suspicious=True
    ):
        message = f"the SKU looks like another article, and {linked_variant.stale_price_reason}"
        change = replace(change, base_status=ChangeStatus.WAITING, blocked_by=Blocker.PRICE, message=message)
    is_stored = is_stored and last_applied == stored_content
    return ProductDecision(change, desired, None if is_stored else last_applied, group_key)


def preserve_bulk_hold(
    decision: ProductDecision, queued_change: PendingProductChange | None
) -> ProductDecision:
    """Return `decision` with its change in the bulk hold of `queued_change`, if their anomaly types match."""
    change = decision.change
    if change and queued_change and change.anomaly_type and change.anomaly_type == queued_change.anomaly_type:
        return decision._replace(change=replace(change, hold_id=queued_change.hold_id))
    return decision


def get_applied_condition(content: SkuContent, option_templates: Iterable[str]) -> str | None:
    """Return the condition that `content` shows, in its metafield or in an option that is just `{condition}`.

    `option_templates` are the values of `products.options`.
    """
    if metafield := fields.CONDITION.get_value(content):
        return fields.CONDITION.format_value(metafield)
    for (_, value), template in zip(fields.OPTIONS.get_value(content) or (), option_templates, strict=False):
        if template == "{condition}":
            return value or None
    return None


def get_applied_tax_memberships(content: ProductContent | None) -> dict[str, bool]:
    """Return, by the name of each tax collection, whether `content` makes the product a member."""
    return fields.TAX.get_value(replace(EMPTY_CONTENT, product=content)) or {}


def _complete_last_applied(
    linked_variant: LinkedVariant, stored_content: SkuContent, feed_content: FeedContent
) -> SkuContent:
    """Return `stored_content`, with the feed's values for the parts that it has never covered.

    As for a newly linked SKU, those values count as already applied.
    """
    content = stored_content
    if linked_variant.variant.content_hash is None:
        content = SkuContent(content_diff.apply_feed_content(feed_content).variant, content.product)
    if feed_content.sources is not None and not fields.TITLE.get_value(content):
        feed_baseline = content_diff.apply_feed_content(feed_content)
        product = content_diff.replace_fields(feed_baseline, {fields.TAX.key: None}).product
        content = SkuContent(
            content.variant, replace(product or ProductContent(), is_archived=content.is_archived)
        )
    option_pairs = feed_content.fields.get(fields.OPTIONS.key)
    has_no_options = linked_variant.product.has_only_default_variant and not linked_variant.has_siblings
    if option_pairs and (has_no_options or not fields.OPTIONS.get_value(content)):
        content = content_diff.replace_fields(content, {fields.OPTIONS.key: option_pairs})
    return content


def _build_desired_content(last_applied: SkuContent, feed_content: FeedContent) -> SkuContent:
    """Return `last_applied` patched with the feed's fields, except those that are never updated."""
    policies = feed_content.settings.policies
    values = feed_content.fields
    if policies or not _CREATION_ONLY_KEYS.isdisjoint(values):
        values = {
            key: value
            for key, value in values.items()
            if policies.get(key) != UpdatePolicy.NEVER and key not in _CREATION_ONLY_KEYS
        }
    identity = last_applied.variant.identity.merge_newer(feed_content.identity)
    return content_diff.apply_feed_content(
        replace(feed_content, fields=values, identity=identity), last_applied
    )


def _has_new_identity(linked_variant: LinkedVariant, last_applied: SkuContent, desired: SkuContent) -> bool:
    """Compare with the last applied identity, and with the variant's, which includes later corrections."""
    old_identity, new_identity = last_applied.variant.identity, desired.variant.identity
    if old_identity == new_identity:
        return False
    variant = linked_variant.variant
    corrected_identity = old_identity.merge_newer(ProductIdentity(variant.barcode, variant.title))
    is_suspicious = linked_variant.is_sold_out or linked_variant.has_price_jump
    return bool(
        detect_identity_change(old_identity, new_identity, is_suspicious=False)
        or detect_identity_change(corrected_identity, new_identity, is_suspicious=is_suspicious)
    )


def _has_left_product(linked_variant: LinkedVariant, last_applied: SkuContent, desired: SkuContent) -> bool:
    """Return whether a SKU with a new identity no longer belongs with its siblings."""
    if linked_variant.variant.group_key or linked_variant.group_key:
        return linked_variant.variant.group_key != linked_variant.group_key
    old_identity, new_identity = last_applied.variant.identity, desired.variant.identity
    return bool(detect_identity_change(old_identity, new_identity, is_suspicious=False))


def _replace_all_fields(last_applied: SkuContent, feed_content: FeedContent) -> SkuContent:
    """Return only the feed's content, with policies that overwrite every old value and manual override."""
    keys = {*last_applied.fields, *feed_content.fields} - {fields.TAX.key, CHANNELS.key, *_CREATION_ONLY_KEYS}
    if fields.TITLE.key in feed_content.fields:
        keys |= {fields.DESCRIPTION.key, fields.IMAGES.key}
    policy = f"{UpdatePolicy.REPLACE} {compute_fingerprint(feed_content.identity)}"
    settings = replace(feed_content.settings, policies=dict.fromkeys(keys, policy))
    return content_diff.apply_feed_content(replace(feed_content, settings=settings))


def _replace_variant_fields(
    last_applied: SkuContent, desired: SkuContent, feed_content: FeedContent
) -> SkuContent:
    """Return `desired` with `_replace_all_fields` applied to the variant's fields only."""
    variant_values = {
        key: value for key, value in feed_content.fields.items() if fields.is_variant_field(key)
    }
    variant_feed_content = replace(feed_content, fields=variant_values, sources=None)
    variant = _replace_all_fields(SkuContent(last_applied.variant), variant_feed_content).variant
    return SkuContent(replace(variant, identity=desired.variant.identity), desired.product)


def _decide_group_move(linked_variant: LinkedVariant, last_applied: SkuContent) -> ProductDecision:
    """Return the retirement of a variant that has left its product. Its reason takes the variant off sale."""
    decision = _decide_retirement(linked_variant, last_applied)
    assert decision.change
    anomaly_type = ANOMALY_REGROUPED if decision.desired_content else None
    change = replace(
        decision.change, reason=Reason.GROUP_CHANGED, anomaly_type=anomaly_type, anomaly_signal=anomaly_type
    )
    return decision._replace(change=change)


def _decide_retirement(linked_variant: LinkedVariant, last_applied: SkuContent) -> ProductDecision:
    """Return the change that renames the variant once it is sold out, after which its SKU is a new one."""
    sku = linked_variant.variant.sku
    message = "the SKU is another article now, and its variant belongs to the old article's product"
    if not (linked_variant.variant.group_key and linked_variant.is_matched_by_sku):
        message += ": delete that variant, then run `shelfsync retry` for the SKU"
        return ProductDecision(
            PendingChange(sku, None, ChangeStatus.QUARANTINED, Reason.IDENTITY_CHANGED, message)
        )
    desired = content_diff.replace_variant(last_applied, is_retired=True)
    change = PendingChange(sku, ProductValue(compute_fingerprint(desired)), priority=Priority.HIGH)
    if not linked_variant.is_sold_out:
        change = replace(change, base_status=ChangeStatus.WAITING, blocked_by=Blocker.STOCK, message=message)
    return ProductDecision(change, desired)


def _get_anomaly_type(
    linked_variant: LinkedVariant, last_applied: SkuContent, desired: SkuContent
) -> str | None:
    """Return the type of bulk anomaly that the change from `last_applied` to `desired` may be part of."""
    changed_keys = set(content_diff.list_changed_keys(last_applied, desired)) - {fields.TAX.key}
    if not changed_keys:
        return None
    if _have_rules_changed(last_applied, desired):
        return ANOMALY_RULES_CHANGED
    # A product that gets variants is meant to lose its condition, and any tag that is made from it.
    if not linked_variant.product.has_only_default_variant and fields.CONDITION.get_value(last_applied):
        return None
    return ANOMALY_FIELDS_CLEARED if changed_keys - desired.fields.keys() else None


def _have_rules_changed(last_applied: SkuContent, desired: SkuContent) -> bool:
    """Return whether any fingerprint that both contents have differs."""
    old_variant, new_variant = last_applied.variant, desired.variant
    fingerprint_pairs = [
        (old_variant.rules_fingerprint, new_variant.rules_fingerprint),
        (old_variant.options_fingerprint, new_variant.options_fingerprint),
    ]
    if last_applied.product and desired.product:
        fingerprint_pairs.append((last_applied.product.rules_fingerprint, desired.product.rules_fingerprint))
    return any(old and new and old != new for old, new in fingerprint_pairs)
