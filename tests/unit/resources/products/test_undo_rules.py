"""The inverse of a run's product writes, and the undone values in a mark."""

import pytest

from shelfsync.model.product_content import (
    ContentSettings,
    FeedContent,
    ProductContent,
    SkuContent,
    VariantContent,
)
from shelfsync.model.product_identity import ProductIdentity
from shelfsync.model.undo import UndoneValue
from shelfsync.resources.products import undo_rules
from shelfsync.resources.products.shop_values import ContentWrite, find_edits_of_article, select_image_urls

EFFI = ProductIdentity("9783161484100", "Effi Briest")
FAUST = ProductIdentity("9783579074030", "Faust")
REPLACE_POLICIES = {"description": "replace 0123"}


def build_content(identity=EFFI, policies=None, **values):
    return SkuContent(VariantContent(identity), ProductContent(values, policies or {}))


def build_replacement(old_identity, new_identity, **edits):
    new_content = build_content(new_identity, REPLACE_POLICIES, description=new_identity.title)
    return ContentWrite(build_content(old_identity, description=old_identity.title), new_content, edits, {})


def test_revert_omits_a_field_with_a_later_value_and_still_rejects_the_written_one():
    write = ContentWrite(build_content(vendor="a", type="a"), build_content(vendor="b", type="b"), {}, {})
    revert = undo_rules.plan_update_revert([write], build_content(vendor="b", type="c"))
    assert revert.build_desired().fields == {"vendor": "a", "type": "c"}
    assert set(revert.undone_values) == {UndoneValue.from_value(key, "b") for key in ("vendor", "type")}


def test_sku_that_has_become_another_article_is_not_reverted():
    write = ContentWrite(build_content(vendor="a"), build_content(vendor="b"), {}, {})
    current = build_content(FAUST, vendor="b")
    assert undo_rules.plan_update_revert([write], current) is None
    assert undo_rules.plan_creation_revert(write.old_content, current, should_archive=True) is None


def test_revert_of_a_replacement_includes_later_values_of_the_other_article():
    current = build_content(FAUST, description="later", vendor="later")
    desired = undo_rules.plan_update_revert([build_replacement(EFFI, FAUST)], current).build_desired()
    assert (desired.fields, desired.variant.identity) == ({"description": EFFI.title}, EFFI)


@pytest.mark.parametrize(
    ("undone_value", "feed_value", "identity", "is_kept"),
    [
        ("wrong", "wrong", EFFI, False),
        (None, "", EFFI, False),
        ("wrong", "other", EFFI, True),
        ("wrong", "wrong", FAUST, True),
        ("applied", "applied", EFFI, True),
    ],
)
def test_only_the_undone_value_of_the_same_article_is_removed(undone_value, feed_value, identity, is_kept):
    feed_content = FeedContent(ContentSettings("", "", {}), {"vendor": feed_value}, identity)
    undone_values = {UndoneValue.from_value("vendor", undone_value)}
    result = undo_rules.remove_undone_values(undone_values, build_content(vendor="applied"), feed_content)
    assert ("vendor" in result.fields) is is_kept


def test_only_the_edits_of_an_articles_last_replacement_return():
    writes = [
        build_replacement(EFFI, FAUST, description="review"),
        build_replacement(FAUST, EFFI, description="other review"),
    ]
    assert find_edits_of_article(writes, EFFI) == {"description": "review"}
    assert find_edits_of_article([*writes, build_replacement(EFFI, FAUST)], EFFI) == {}


@pytest.mark.parametrize(
    ("gallery", "expected_urls"),
    [
        (None, ["a", "b"]),
        ([["detached", "photo"]], []),
        ([["feed", "b"], ["detached", "photo"]], ["b"]),
        ([["feed", "outdated"]], ["a", "b"]),
    ],
)
def test_restored_gallery_omits_the_feed_images_that_the_merchant_had_removed(gallery, expected_urls):
    assert select_image_urls(["a", "b"], gallery) == expected_urls
