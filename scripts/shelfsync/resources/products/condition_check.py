"""Holds the change of a condition that shelfsync is not known to have written. Pure functions.

After a lost or restored database, any difference is held. The merchant's own condition is held only if it is
better than the feed's.
"""

from msgspec.structs import replace

from shelfsync.config.products import ProductsConfig
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.model.changes import ChangeStatus, PendingChange, Priority, Reason
from shelfsync.model.product_content import SkuContent, UpdatePolicy
from shelfsync.model.products import Product, ProductValue, Variant
from shelfsync.offers.conditions import ConditionNormalizer
from shelfsync.resources.products import content_diff, fields
from shelfsync.resources.products.rules import PendingProductChange, ProductDecision

UNVERIFIED_MESSAGE = "the shop's condition differs from the feed's, and the merchant may have set it"


class ConditionCheck:
    """Compares `Variant.unverified_condition` with the feed's condition."""

    def __init__(self, settings: ProductsConfig) -> None:
        self._normalizer = ConditionNormalizer(settings.conditions)
        self._option_templates = list(settings.options.values())
        self._policy = settings.get_update_policies().get(fields.CONDITION.key)

    def check_decision(
        self,
        decision: ProductDecision,
        product: Product,
        stored_content: SkuContent | None,
        queued_change: PendingProductChange | None,
        *,
        variant: Variant,
        feed_condition: str | None,
    ) -> ProductDecision:
        """Return `decision` held if the conditions differ, or as verified if they agree or were reviewed.

        An approval writes the feed's condition. A rejection leaves the shop's as a manual override.
        """
        change, sku, remote_condition = decision.change, variant.sku, variant.unverified_condition or ""
        last_applied = decision.last_applied_content or stored_content
        desired = decision.desired_content or last_applied
        if change and change.base_status != ChangeStatus.PENDING:
            # The check is repeated once that obstacle is gone.
            return decision
        if last_applied is None or desired is None or feed_condition is None or desired.variant.is_retired:
            return decision
        is_difference = not self._normalizer.is_same_condition(remote_condition, feed_condition)
        if variant.is_condition_inherited:
            is_difference = self._normalizer.is_known_downgrade(feed_condition, remote_condition)
        if self._policy == UpdatePolicy.NEVER or not is_difference:
            return decision._replace(is_condition_verified=True)

        approval_key = f"{remote_condition} → {feed_condition}"
        is_same_difference = queued_change and queued_change.approval_key == approval_key
        if queued_change and is_same_difference and queued_change.reason == Reason.REJECTED:
            keys = [fields.CONDITION.key, fields.OPTIONS.key]
            overridden = content_diff.copy_applied_fields(last_applied, desired, keys)
            return ProductDecision(None, None, overridden, decision.group_key, is_condition_verified=True)
        if queued_change and is_same_difference and queued_change.is_approved:
            return decision._replace(is_condition_verified=True)

        last_applied = self._replace_condition(last_applied, remote_condition, product)
        pending_keys = content_diff.list_pending_keys(last_applied, desired)
        if {fields.CONDITION.key, fields.OPTIONS.key}.isdisjoint(pending_keys):
            # No managed field shows the condition, so only the merchant can correct it.
            return decision
        change = change or PendingChange(
            sku, ProductValue(compute_fingerprint(desired)), priority=Priority.HIGH
        )
        is_resync = any(
            last_applied.policies.get(key) == UpdatePolicy.RESYNC
            for key in (fields.CONDITION.key, fields.OPTIONS.key)
        )
        if variant.is_condition_inherited and (is_resync or self._policy == UpdatePolicy.ALWAYS):
            return ProductDecision(
                change, desired, last_applied, decision.group_key, is_condition_verified=True
            )
        change = replace(
            change,
            base_status=ChangeStatus.HELD,
            reason=Reason.UNVERIFIED,
            message=f"the shop's condition is {remote_condition!r}, and the feed's is {feed_condition!r}",
            approval_key=approval_key,
        )
        return ProductDecision(change, desired, last_applied, decision.group_key)

    def _replace_condition(self, content: SkuContent, condition: str, product: Product) -> SkuContent:
        """Return `content` with `condition` in the field in which `product` shows it."""
        if product.has_only_default_variant:
            metafield = fields.build_condition_metafield(condition)
            return content_diff.replace_fields(content, {fields.CONDITION.key: metafield})
        pairs = zip(fields.OPTIONS.get_value(content) or (), self._option_templates, strict=False)
        options = [
            [name, condition if template == "{condition}" else value] for (name, value), template in pairs
        ]
        return content_diff.replace_fields(content, {fields.OPTIONS.key: options})
