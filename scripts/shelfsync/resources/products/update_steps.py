"""Plans the next mutation of an update. Each mutation names only what changes, so all else is preserved."""

from collections.abc import Callable, Collection, Iterable
from typing import cast

from msgspec import json

from shelfsync.engine.merge import merge_set
from shelfsync.model.product_content import FieldValue, OptionPairs, UpdatePolicy
from shelfsync.model.products import Product
from shelfsync.resources.products import content_diff, fields, mutation_inputs
from shelfsync.resources.products.channel_steps import plan_channel_step
from shelfsync.resources.products.content_diff import Command
from shelfsync.resources.products.field_spec import FieldKind, FieldScope
from shelfsync.resources.products.optional_fields import CHANNELS
from shelfsync.resources.products.shop_values import MediaOrigin, get_gallery, list_gallery_entries
from shelfsync.resources.products.update import ContentUpdate, UpdateStep, VariantImageState
from shelfsync.resources.products.variant_options import format_option_values, get_populated_options
from shelfsync.resources.products.variant_order import build_position_inputs
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import format_gid

UPDATE_PRODUCT_MUTATION = "ProductUpdate"
UPDATE_VARIANTS_MUTATION = "VariantsUpdate"
DELETE_METAFIELDS_MUTATION = "MetafieldsDelete"
ADD_TAGS_MUTATION = "TagsAdd"
REMOVE_TAGS_MUTATION = "TagsRemove"
REPLACE_IMAGES_MUTATION = "ProductImages"
ADD_VARIANT_IMAGES_MUTATION = "VariantPictures"
REORDER_OPTIONS_MUTATION = "OptionsReorder"
REORDER_VARIANTS_MUTATION = "VariantsReorder"
DELETE_MEDIA_MUTATION = "MediaDelete"
# The mutations of `CLEANUP_COMMANDS`.
CLEANUP_MUTATIONS = (REORDER_OPTIONS_MUTATION, REORDER_VARIANTS_MUTATION, DELETE_MEDIA_MUTATION)


def plan_next_step(update: ContentUpdate, get_collection_gid: Callable[[str], str]) -> UpdateStep | None:
    """Return the next mutation, or None if there is none. Settle the fields that turn out to need none.

    The variant's fields come last, because the barcode shows which item the product describes.
    """
    keys, commands = update.list_pending_keys(), update.list_pending_commands()
    if step := _plan_product_fields(update, keys, commands) or _plan_metafield_deletion(update, keys):
        return step
    for spec, plan_step in (
        (fields.TAGS, _plan_tags),
        (CHANNELS, plan_channel_step),
        (fields.IMAGES, _plan_images),
        (fields.OPTIONS, _plan_options),
    ):
        if spec.key in keys:
            if step := plan_step(update):
                return step
            update.record_fields_as_applied([spec.key])
    for command, plan_step in (
        (Command.SORT_OPTION_VALUES, _plan_option_sorting),
        (Command.RESTORE_VARIANT_ORDER, _plan_variant_order),
        (Command.REMOVE_REPLACED_IMAGES, _plan_image_removal),
    ):
        if command in commands:
            if step := plan_step(update):
                return step
            update.record_fields_as_applied([], [command])
    if fields.TAX.key in keys:
        return _plan_tax_collections(update, get_collection_gid)
    return _plan_variant_fields(update, keys) or _plan_retirement(update, commands)


def get_applied_tags(product: Product) -> list[str]:
    """Return the tags that shelfsync has added to `product`."""
    return json.decode(product.applied_tags or "[]", type=list[str])


def _plan_product_fields(
    update: ContentUpdate, keys: list[str], commands: list[Command]
) -> UpdateStep | None:
    """Write the product's plain fields, its status, and the metafields that have a value."""
    values = update.desired_values
    step_keys = fields.filter_keys(keys, FieldKind.PLAIN, FieldScope.PRODUCT)
    step_keys += [key for key in fields.filter_keys(keys, FieldKind.METAFIELD) if key in values]
    step_commands = [command for command in commands if command is Command.SET_ARCHIVED]
    if not (step_keys or step_commands):
        return None
    product_input: JsonObject = {"id": _get_product_gid(update)}
    for key in step_keys:
        mutation_inputs.merge_input(product_input, update.remote.base_inputs.get(key, {}))
    mutation_inputs.merge_input(product_input, mutation_inputs.build_product_input(values, step_keys))
    if step_commands:
        product_input["status"] = update.get_product_status(update.desired)
    resulting_content = update.build_applied_content(step_keys, step_commands)
    return UpdateStep(UPDATE_PRODUCT_MUTATION, {"product": product_input}, resulting_content)


def _plan_metafield_deletion(update: ContentUpdate, keys: list[str]) -> UpdateStep | None:
    """Delete the metafields that are still pending after those with a value have been written."""
    step_keys = fields.filter_keys(keys, FieldKind.METAFIELD)
    if not step_keys:
        return None
    owner_gid = _get_product_gid(update)
    identifiers = [{"ownerId": owner_gid, **fields.build_metafield_identifier(key)} for key in step_keys]
    resulting_content = update.build_applied_content(step_keys)
    return UpdateStep(DELETE_METAFIELDS_MUTATION, {"metafields": identifiers}, resulting_content)


def _plan_tags(update: ContentUpdate) -> UpdateStep | None:
    """Remove the outdated tags that shelfsync added, and then add the new ones. Tags are case-insensitive."""
    spec = fields.TAGS
    applied_tags = get_applied_tags(update.product)
    desired_tags = cast(list[str], update.get_desired_value(spec.key) or [])
    remote_tags = cast(list[str], update.remote.values.get(spec.key) or [])
    applied_keys, desired_keys = _casefold_tags(applied_tags), _casefold_tags(desired_tags)
    remote_keys = _casefold_tags(remote_tags)
    last_tags = spec.get_value(update.last_applied) or []
    replaced_values: dict[str, FieldValue] = {
        spec.key: [tag for tag in last_tags if tag.casefold() in remote_keys]
    }
    is_forced = update.get_policy(spec.key) not in (None, UpdatePolicy.RESTORE)
    previous_keys = set() if is_forced else _casefold_tags(last_tags)
    new_keys = merge_set(applied_keys, desired_keys, remote_keys, previously_desired=previous_keys).to_add
    resulting_content = update.build_applied_content([spec.key])

    # An outdated tag is removed even if it is already gone, so that the confirmation stops tracking it.
    if outdated_keys := merge_set(applied_keys, desired_keys, remote=applied_keys).to_remove:
        mutation, tags = (
            REMOVE_TAGS_MUTATION,
            [tag for tag in applied_tags if tag.casefold() in outdated_keys],
        )
        if new_keys:
            # The field stays pending, so the next step adds the new tags.
            resulting_content = update.last_applied
    elif new_keys:
        mutation, tags = ADD_TAGS_MUTATION, [tag for tag in desired_tags if tag.casefold() in new_keys]
    else:
        return None
    variables = {"id": _get_product_gid(update), "tags": tags}
    return UpdateStep(mutation, variables, resulting_content, replaced_values=replaced_values)


def _casefold_tags(tags: Iterable[str]) -> set[str]:
    return {tag.casefold() for tag in tags}


def _plan_images(update: ContentUpdate) -> UpdateStep | None:
    if update.remote.variant_image:
        return _plan_variant_images(update, update.remote.variant_image)
    return _plan_product_images(update)


def _plan_product_images(update: ContentUpdate) -> UpdateStep | None:
    """Replace the media list of a product that has one variant."""
    media_nodes = update.remote.usable_media_nodes
    urls = update.list_desired_image_urls()
    managed_nodes_by_url = {}
    for image in update.managed_images:
        if node := image.find_media_node(media_nodes):
            managed_nodes_by_url[image.url] = node
    new_urls, outdated_urls = _merge_image_urls(update, managed_nodes_by_url)

    desired_nodes = [node for url, node in managed_nodes_by_url.items() if url not in outdated_urls]
    is_replacing_all = update.get_policy(fields.IMAGES.key) is UpdatePolicy.REPLACE
    urls_by_media_id = {node["id"]: url for url, node in managed_nodes_by_url.items()}
    removable_ids = {
        *urls_by_media_id,
        *list_gallery_entries(get_gallery(update.expected_values), MediaOrigin.DETACHED),
    }
    restored_ids = update.remote.restorable_media_ids
    kept_ids = {*restored_ids, *(node["id"] for node in desired_nodes)}
    outdated_nodes = [
        node
        for node in media_nodes
        if (is_replacing_all or node["id"] in removable_ids) and node["id"] not in kept_ids
    ]
    present_ids = {node["id"] for node in media_nodes}
    missing_ids = [media_id for media_id in restored_ids if media_id not in present_ids]
    # This includes failed media, which the new list leaves out.
    has_outdated_media = any(
        image.url not in urls and image.find_media_node(update.remote.media_nodes)
        for image in update.managed_images
    )
    if not (new_urls or outdated_nodes or has_outdated_media or missing_ids):
        return None

    file_inputs = [{"id": node["id"]} for node in media_nodes if node not in outdated_nodes]
    # New images take the position of the first outdated one, after any that the merchant has put first.
    position = min(map(media_nodes.index, outdated_nodes), default=len(file_inputs))
    alt_texts = [node["alt"] for node in media_nodes]
    file_inputs[position:position] = mutation_inputs.build_image_inputs(update.title, new_urls, alt_texts)
    if missing_ids:
        file_inputs += [{"id": media_id} for media_id in missing_ids]
        _sort_like_gallery(file_inputs, update, urls_by_media_id)
    replaced_gallery = [
        [MediaOrigin.FEED, urls_by_media_id[node["id"]]]
        if node["id"] in urls_by_media_id
        else [MediaOrigin.DETACHED if node in outdated_nodes else MediaOrigin.MANUAL, node["id"]]
        for node in media_nodes
    ]
    return UpdateStep(
        REPLACE_IMAGES_MUTATION,
        {"id": _get_product_gid(update), "files": file_inputs},
        update.build_applied_content([fields.IMAGES.key]),
        replaced_values={fields.IMAGES.key: replaced_gallery},
    )


def _sort_like_gallery(
    file_inputs: list[JsonObject], update: ContentUpdate, urls_by_media_id: dict[str, str]
) -> None:
    """Sort `file_inputs` like the gallery that `update` restores. Images that it lacks come last."""
    indexes = {reference: index for index, (_, reference) in enumerate(get_gallery(update.shop_values) or ())}

    def get_index(file_input: JsonObject) -> int:
        reference: str = file_input.get("id") or file_input["originalSource"]
        reference = urls_by_media_id.get(reference, reference)
        return indexes.get(reference, len(indexes))

    file_inputs.sort(key=get_index)


def _plan_variant_images(update: ContentUpdate, variant_image: VariantImageState) -> UpdateStep | None:
    """Append images to a product that has several variants, and link the variant to its first one."""
    urls = update.list_desired_image_urls()
    media_ids_by_url = variant_image.managed_media_ids_by_url
    new_urls, _ = _merge_image_urls(update, media_ids_by_url)
    media_inputs = mutation_inputs.build_media_inputs(update.title, new_urls, update.remote.media_nodes)
    link_input: JsonObject = {"mediaId": None}
    present_ids = {node["id"] for node in update.remote.media_nodes}
    if restored_id := next(filter(present_ids.__contains__, update.remote.restorable_media_ids), None):
        link_input = {"mediaId": restored_id}
    elif urls:
        link_input = mutation_inputs.build_variant_image_input(urls, media_ids_by_url, media_inputs)
    has_replaced_images = any(image.url not in urls for image in update.managed_images)
    if not (media_inputs or has_replaced_images) and link_input in (
        {},
        {"mediaId": variant_image.remote_media_id},
    ):
        return None
    variables = _build_variant_variables(update, link_input) | {"media": media_inputs}
    resulting_content = update.build_applied_content([fields.IMAGES.key])
    if has_replaced_images:
        resulting_content = content_diff.replace_variant(resulting_content, has_replaced_images=True)
    remote_id = variant_image.remote_media_id
    replaced_values: dict[str, FieldValue] = {}
    if remote_id not in media_ids_by_url.values():
        replaced_values[fields.IMAGES.key] = [[MediaOrigin.DETACHED, remote_id]] if remote_id else []
    return UpdateStep(ADD_VARIANT_IMAGES_MUTATION, variables, resulting_content, None, replaced_values)


def _plan_image_removal(update: ContentUpdate) -> UpdateStep | None:
    if not update.remote.removable_media_ids:
        return None
    variables = {"productId": _get_product_gid(update), "mediaIds": update.remote.removable_media_ids}
    resulting_content = update.build_applied_content([], [Command.REMOVE_REPLACED_IMAGES])
    return UpdateStep(DELETE_MEDIA_MUTATION, variables, resulting_content)


def _merge_image_urls(
    update: ContentUpdate, present_urls: Collection[str]
) -> tuple[list[str], Collection[str]]:
    """Return the URLs to add, in feed order, and those of `present_urls` that are outdated.

    An image that the merchant has removed is added again only if the field has a policy.
    """
    spec = fields.IMAGES
    urls = update.list_desired_image_urls()
    previous_urls = [] if update.get_policy(spec.key) else spec.get_value(update.last_applied) or []
    if spec.key in content_diff.get_keys_to_recheck(update.last_applied, update.desired):
        previous_urls = []
    merge = merge_set(set(present_urls), set(urls), set(present_urls), previously_desired=set(previous_urls))
    return [url for url in urls if url in merge.to_add], merge.to_remove


def _plan_options(update: ContentUpdate) -> UpdateStep | None:
    """Write the variant's option values. A later step sorts them among the product's values."""
    mapper = update.remote.option_mapper
    option_pairs = cast("OptionPairs | None", update.get_desired_value(fields.OPTIONS.key))
    if mapper is None or mapper.remote_product.has_only_default_variant or not option_pairs:
        return None
    values = mapper.build_updated_variant_values(
        update.variant, option_pairs, update.list_changed_option_names()
    )
    variant_input = {"optionValues": mapper.remote_product.build_option_value_inputs(values)}
    applied_content = update.build_applied_content([fields.OPTIONS.key])
    remote_pairs = mapper.get_remote_pairs(update.variant, option_pairs)
    last_pairs = fields.OPTIONS.get_value(update.last_applied) or []
    is_renamed = get_populated_options(remote_pairs) != get_populated_options(last_pairs)
    return UpdateStep(
        UPDATE_VARIANTS_MUTATION,
        _build_variant_variables(update, variant_input),
        content_diff.replace_variant(applied_content, is_unsorted=True),
        {fields.OPTIONS.key: format_option_values(mapper.remote_product.get_values_by_option_name(values))},
        {fields.OPTIONS.key: remote_pairs} if is_renamed else None,
    )


def _plan_option_sorting(update: ContentUpdate) -> UpdateStep | None:
    mapper = update.remote.option_mapper
    if mapper is None:
        return None
    creation = update.last_applied.variant.creation
    option_inputs = mapper.build_reorder_input(
        update.variant,
        fields.OPTIONS.get_value(update.desired) or [],
        creation.group_key if creation else None,
    )
    if not option_inputs:
        return None
    # The order is stored before the write, so that it survives a lost response.
    variant_order = mapper.get_variant_order_to_keep()
    update.last_applied = content_diff.replace_variant(update.last_applied, variant_order=variant_order)
    variables = {"productId": _get_product_gid(update), "options": option_inputs}
    resulting_content = update.build_applied_content([], [Command.SORT_OPTION_VALUES])
    return UpdateStep(REORDER_OPTIONS_MUTATION, variables, resulting_content)


def _plan_variant_order(update: ContentUpdate) -> UpdateStep | None:
    mapper = update.remote.option_mapper
    if mapper is None:
        return None
    positions = build_position_inputs(mapper.remote_product, update.last_applied.variant.variant_order)
    if not positions:
        return None
    variables = {"productId": _get_product_gid(update), "positions": positions}
    resulting_content = update.build_applied_content([], [Command.RESTORE_VARIANT_ORDER])
    return UpdateStep(REORDER_VARIANTS_MUTATION, variables, resulting_content)


def _plan_tax_collections(update: ContentUpdate, get_collection_gid: Callable[[str], str]) -> UpdateStep:
    """Join and leave the tax collections whose remote membership is not the desired one."""
    remote_memberships = cast(dict[str, bool], update.remote.values.get(fields.TAX.key) or {})
    product_input: JsonObject = {"id": _get_product_gid(update)}
    for name, is_member in cast(dict[str, bool], update.get_desired_value(fields.TAX.key) or {}).items():
        if remote_memberships.get(name) != is_member:
            input_name = "collectionsToJoin" if is_member else "collectionsToLeave"
            product_input.setdefault(input_name, []).append(get_collection_gid(name))
    resulting_content = update.build_applied_content([fields.TAX.key])
    return UpdateStep(
        UPDATE_PRODUCT_MUTATION,
        {"product": product_input},
        resulting_content,
        replaced_values={fields.TAX.key: remote_memberships},
    )


def _plan_variant_fields(update: ContentUpdate, keys: list[str]) -> UpdateStep | None:
    step_keys = fields.filter_keys(keys, FieldKind.PLAIN, FieldScope.VARIANT)
    if not step_keys:
        return None
    variant_input = mutation_inputs.build_variant_input(update.desired_values, step_keys)
    variables = _build_variant_variables(update, variant_input)
    return UpdateStep(UPDATE_VARIANTS_MUTATION, variables, update.build_applied_content(step_keys))


def _plan_retirement(update: ContentUpdate, commands: list[Command]) -> UpdateStep | None:
    if Command.RETIRE_VARIANT not in commands:
        return None
    variant_input = {"inventoryItem": {"sku": mutation_inputs.format_retired_sku(update.variant)}}
    resulting_content = update.build_applied_content([], [Command.RETIRE_VARIANT])
    return UpdateStep(
        UPDATE_VARIANTS_MUTATION, _build_variant_variables(update, variant_input), resulting_content
    )


def _build_variant_variables(update: ContentUpdate, variant_input: JsonObject) -> JsonObject:
    variant_gid = format_gid("ProductVariant", update.variant.variant_id)
    return {"productId": _get_product_gid(update), "variants": [{"id": variant_gid, **variant_input}]}


def _get_product_gid(update: ContentUpdate) -> str:
    return format_gid("Product", update.product.id)
