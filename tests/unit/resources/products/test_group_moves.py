"""A variant leaves its product when its group changes, unless the whole group is renamed."""

import pytest

from shelfsync.model.product_identity import ProductIdentity
from shelfsync.resources.products.group_moves import GroupMember, find_leaving_skus

BARCODE, OTHER_BARCODE = "9783161484100", "9783579074030"


@pytest.mark.parametrize(
    ("group_keys", "barcodes", "new_title", "expected_skus"),
    [
        (["old", "new"], (None, None), "Shirt", "B"),
        (["new", "old"], (BARCODE, BARCODE), "Shirt", "A"),
        (["new", "new"], (None, None), "Shirt", ""),
        (["taken", "taken"], (None, None), "Shirt", ""),
        (["new", "other", "other"], (None, None), "Shirt", "A"),
        (["new", "new"], (None, None), "Trousers", "AB"),
        (["new", "new"], (BARCODE, BARCODE), "Trousers", ""),
        (["taken", "taken"], (BARCODE, BARCODE), "Trousers", "AB"),
        (["new"], (None, None), "Shirt", ""),
        (["new"], (None, None), "Trousers", "A"),
        (["taken"], (BARCODE, BARCODE), "Shirt", "A"),
        (["taken"], (BARCODE, OTHER_BARCODE), "Shirt", ""),
        (["old", "own"], (None, None), "Shirt", ""),
    ],
)
def test_variants_leave_unless_their_product_follows(group_keys, barcodes, new_title, expected_skus):
    identities = ProductIdentity(barcodes[0], "Shirt"), ProductIdentity(barcodes[1], new_title)
    members = [GroupMember(sku, key, *identities) for sku, key in zip("ABC", group_keys, strict=False)]
    product_ids_by_group = {"old": ["1"], "own": ["1"], "taken": ["2"]}
    assert find_leaving_skus("1", "old", members, product_ids_by_group) == set(expected_skus)
