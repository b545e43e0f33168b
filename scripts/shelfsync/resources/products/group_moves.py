"""Tells variants that move to another group from a product whose group is renamed. Pure functions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shelfsync.core.parsing.barcodes import get_barcode_key
from shelfsync.model.product_identity import ProductIdentity, detect_identity_change


class GroupMember(NamedTuple):
    """A linked variant, with the group and the identity that its feed row has now."""

    sku: str
    group_key: str
    old_identity: ProductIdentity
    new_identity: ProductIdentity

    @property
    def has_new_barcode(self) -> bool:
        old_key, new_key = (
            get_barcode_key(item.barcode or "") for item in (self.old_identity, self.new_identity)
        )
        return bool(old_key) and old_key != new_key

    @property
    def has_new_title(self) -> bool:
        """Whether the titles differ by more than a correction."""
        old_identity, new_identity = (
            item._replace(barcode=None) for item in (self.old_identity, self.new_identity)
        )
        return bool(detect_identity_change(old_identity, new_identity, is_suspicious=True))


def find_leaving_skus(
    product_id: str,
    old_group_key: str,
    members: Sequence[GroupMember],
    product_ids_by_group: Mapping[str, Sequence[str]],
) -> set[str]:
    """Return the SKUs of the `members` that no longer belong to the product `product_id`.

    `members` are its variants that had `old_group_key`. If no row has that key now, the product may follow
    most of them to their new group.
    """
    member_counts = Counter(member.group_key for member in members)
    kept_keys = {key for key in member_counts if product_id in product_ids_by_group.get(key, ())}
    if old_group_key not in member_counts:
        new_key = max(member_counts, key=member_counts.__getitem__)
        followers = [member for member in members if member.group_key == new_key]
        if _is_rename(followers, has_other_product=bool(product_ids_by_group.get(new_key))):
            kept_keys.add(new_key)
    return {member.sku for member in members if member.group_key not in (old_group_key, *kept_keys)}


def _is_rename(members: Sequence[GroupMember], *, has_other_product: bool) -> bool:
    """Return whether the product follows `members` to their new group, which may have another product."""
    if len(members) == 1:
        (member,) = members
        # A new barcode is a correction or another article, and `detect_identity_change` decides which.
        return member.has_new_barcode or not (member.has_new_title or has_other_product)
    if not any(member.has_new_title for member in members):
        return True
    has_same_barcodes = all(member.old_identity.barcode and not member.has_new_barcode for member in members)
    return has_same_barcodes and not has_other_product
