"""The three-way merge of each kind of field, and the mutations that follow from it."""

import pytest
from msgspec.structs import replace

from shelfsync.engine.merge import MergeAction
from shelfsync.resources.products.content_diff import Command, flag_fields_for_resync, set_archived
from shelfsync.resources.products.merge import is_command_needed, merge_field
from shelfsync.resources.products.update import VariantImageState
from shelfsync.resources.products.update_steps import plan_next_step
from shelfsync.store.product_images import ImageRecord
from unit.resources.products.builders import ISBN, OTHER_ISBN, PRODUCT, build_content, build_update

UNCHANGED, WRITE, KEEP_OVERRIDE = MergeAction.UNCHANGED, MergeAction.WRITE, MergeAction.KEEP_OVERRIDE


def build_media_node(media_id):
    return {"id": media_id, "alt": media_id, "status": "READY"}


@pytest.mark.parametrize(
    ("policy", "remote", "expected"),
    [
        (None, "old", WRITE),
        (None, "new", UNCHANGED),
        (None, "", WRITE),
        (None, "manual", KEEP_OVERRIDE),
        ("always", "manual", WRITE),
        ("always", "new", UNCHANGED),
        ("replace 1a2b", "manual", WRITE),
        ("if_empty", "old", UNCHANGED),
        ("if_empty", "", WRITE),
        ("never", "", UNCHANGED),
    ],
)
def test_scalar_field_follows_its_policy(policy, remote, expected):
    desired = build_content(vendor="new", policies={"vendor": policy})
    assert (
        merge_field(build_update(build_content(vendor="old"), desired, {"vendor": remote}), "vendor")
        is expected
    )


def test_resync_overwrites_an_override_of_an_unchanged_field():
    content = build_content(vendor="old")
    update = build_update(flag_fields_for_resync(content, ["vendor"]), content, {"vendor": "manual"})
    assert (update.list_pending_keys(), merge_field(update, "vendor")) == (["vendor"], WRITE)


def test_restoring_the_overridden_value_ends_the_override():
    update = build_update(build_content(vendor="second"), build_content(vendor="third"), {"vendor": "first"})
    update.overridden_values = {"vendor": "first"}
    assert merge_field(update, "vendor") is WRITE


def test_replacement_keeps_overrides_if_the_merchant_has_set_the_new_barcode():
    desired = build_content(barcode=OTHER_ISBN, vendor="new", policies={"vendor": "replace 1a2b"})
    update = build_update(build_content(barcode=ISBN), desired, {"vendor": "manual", "barcode": OTHER_ISBN})
    assert merge_field(update, "vendor") is KEEP_OVERRIDE


@pytest.mark.parametrize(
    ("media_ids", "expected"),
    [([], WRITE), (["managed"], WRITE), (["manual", "managed"], WRITE), (["manual"], KEEP_OVERRIDE)],
)
def test_product_images_are_overridden_if_no_managed_image_remains(media_ids, expected):
    media_nodes = list(map(build_media_node, media_ids))
    update = build_update(build_content(images=["a"]), build_content(images=["b"]), media_nodes=media_nodes)
    update.managed_images = [ImageRecord("A", "a", "alt", "managed", None)]
    assert merge_field(update, "images") is expected


@pytest.mark.parametrize(
    ("media_id", "expected"), [(None, WRITE), ("managed", WRITE), ("manual", KEEP_OVERRIDE)]
)
def test_variant_image_is_overridden_if_it_is_not_managed(media_id, expected):
    update = build_update(
        build_content(images=["a"]),
        build_content(images=["b"]),
        media_nodes=[build_media_node("managed"), build_media_node("manual")],
        variant_image=VariantImageState(media_id, {"a": "managed"}),
    )
    assert merge_field(update, "images") is expected


@pytest.mark.parametrize(("status", "expected"), [("ACTIVE", True), ("DRAFT", False), ("ARCHIVED", False)])
def test_only_an_active_product_is_archived(status, expected):
    update = build_update(build_content(), set_archived(build_content(), True), status=status)
    assert is_command_needed(update, Command.SET_ARCHIVED) is expected


def test_only_applied_tags_are_removed():
    product = replace(PRODUCT, applied_tags='["Old", "kept"]')
    last_applied, desired = build_content(tags=["Old", "kept", "linked"]), build_content(tags=["KEPT"])
    step = plan_next_step(
        build_update(last_applied, desired, {"tags": ["old", "kept", "linked"]}, product), str
    )
    assert (step.mutation, step.variables["tags"]) == ("TagsRemove", ["Old"])


@pytest.mark.parametrize(("policy", "expected"), [(None, ["new"]), ("always", ["new", "removed"])])
def test_manually_removed_tag_returns_only_with_a_policy(policy, expected):
    desired = build_content(tags=["new", "removed"], policies={"tags": policy})
    step = plan_next_step(build_update(build_content(tags=["removed"]), desired, {"tags": []}), str)
    assert (step.mutation, step.variables["tags"]) == ("TagsAdd", expected)


def test_steps_write_product_fields_first_and_the_barcode_last():
    last_applied = build_content({"book.author": ["single_line_text_field", "Fontane"]}, barcode=ISBN)
    update = build_update(last_applied, build_content(title="Faust", tags=["new"], barcode=OTHER_ISBN))
    mutations = []
    while step := plan_next_step(update, str):
        mutations.append(step.mutation)
        update.last_applied = step.resulting_content
    assert mutations == ["ProductUpdate", "MetafieldsDelete", "TagsAdd", "VariantsUpdate"]
    assert update.last_applied.variant.identity == last_applied.variant.identity
