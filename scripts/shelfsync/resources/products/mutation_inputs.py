"""Converts content into the inputs of Shopify's product and variant mutations."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from shelfsync.core.hashing import compute_fingerprint
from shelfsync.model.product_content import CreationSettings, FieldValues
from shelfsync.model.products import Variant
from shelfsync.resources.products import fields
from shelfsync.resources.products.field_spec import FieldScope
from shelfsync.resources.products.optional_fields import HANDLE
from shelfsync.resources.products.templates import build_slug
from shelfsync.resources.products.value_parsing import MAX_IMAGES
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import format_gid

# A unique metafield with the SKU or the group that a product was created for. It makes creation idempotent.
IMPORT_ID_METAFIELD = "shelfsync.sku"
_DEFAULT_ALT_TEXT = "Image"
_MAX_HANDLE_PART_LENGTH = 120
_FILENAME_HASH_LENGTH = 8
_IMAGE_URL_PATTERN = re.compile(r"[^?#]*(\.(?:jpe?g|png|gif|webp|heic))(?:[?#]|$)", re.IGNORECASE)


class VariantCreationSpec(NamedTuple):
    """One variant of a product that is being created."""

    # The result of `build_new_variant_input`.
    input_fields: JsonObject
    values_by_option: Mapping[str, str]
    image_urls: Sequence[str]
    location_ids: Sequence[str]


def build_product_input(values: FieldValues, keys: Iterable[str]) -> JsonObject:
    """Return the input for the product fields among `keys`. A key that is not in `values` is cleared."""
    return _build_field_input(FieldScope.PRODUCT, values, keys)


def build_variant_input(values: FieldValues, keys: Iterable[str]) -> JsonObject:
    """Return the input for the variant fields among `keys`. A key that is not in `values` is cleared."""
    return _build_field_input(FieldScope.VARIANT, values, keys)


def build_new_variant_input(
    values: FieldValues, creation: CreationSettings, price_input: JsonObject
) -> JsonObject:
    """Return the part of a new variant's input that `productSet` and `productVariantsBulkCreate` share."""
    variant_input = build_variant_input(values, values)
    merge_input(variant_input, price_input)
    inventory_item = {"sku": creation.sku, "tracked": bool(creation.location_ids)}
    merge_input(variant_input, {"inventoryPolicy": "DENY", "inventoryItem": inventory_item})
    return variant_input


def build_product_set_variables(
    import_id: str,
    values: FieldValues,
    creation: CreationSettings,
    values_by_option: Mapping[str, Sequence[str]],
    variant_specs: Sequence[VariantCreationSpec],
    collection_gids: list[str],
    handle_suffix: str,
) -> JsonObject:
    """Return the variables of `ProductCreate`. `values` and `creation` are those of the primary variant."""
    title = str(values[fields.TITLE.key])
    identifier = build_import_identifier(import_id)
    urls = list(dict.fromkeys(url for spec in variant_specs for url in spec.image_urls))[:MAX_IMAGES]
    files_by_url = dict(zip(urls, build_image_inputs(title, urls), strict=True))

    product_input = build_product_input(values, values)
    product_input["metafields"] = [identifier["customId"], *product_input.get("metafields", ())]
    optional_lists = {
        "tags": values.get(fields.TAGS.key),
        "files": list(files_by_url.values()),
        "collections": collection_gids,
    }
    product_input |= {name: items for name, items in optional_lists.items() if items}
    product_input["handle"] = build_product_handle(str(values.get(HANDLE.key, title)), handle_suffix)
    product_input["status"] = creation.status.upper()
    product_input["productOptions"] = [
        {"name": name, "values": [{"name": value} for value in option_values]}
        for name, option_values in values_by_option.items()
    ]
    # The only variant of an ungrouped product needs no image of its own.
    variant_files_by_url = files_by_url if creation.group_key else {}
    product_input["variants"] = [
        _build_set_variant_input(spec, variant_files_by_url) for spec in variant_specs
    ]
    return {"identifier": identifier, "input": product_input}


def build_import_identifier(import_id: str) -> JsonObject:
    """Return the identifier of the product whose `IMPORT_ID_METAFIELD` is `import_id`."""
    return {"customId": {**fields.build_metafield_identifier(IMPORT_ID_METAFIELD), "value": import_id}}


def build_product_handle(title: str, suffix: str) -> str:
    """Return a handle that `suffix` makes unique.

    Shopify makes a duplicate handle unique by incrementing its trailing number, which may be an ISBN.
    """
    title_slug = build_slug(title)[:_MAX_HANDLE_PART_LENGTH].strip("-")
    return f"{title_slug}-{build_slug(suffix)[-_MAX_HANDLE_PART_LENGTH:]}".strip("-")


def build_image_inputs(
    title: str, urls: Iterable[str], used_alt_texts: Iterable[str] = ()
) -> list[JsonObject]:
    """Return a `files` input for each URL. Its unique alt text identifies it until its id has been read."""
    alt_texts = set(used_alt_texts)
    file_inputs = []
    title = title or _DEFAULT_ALT_TEXT
    alt_text, counter = title, 1
    for url in urls:
        while alt_text in alt_texts:
            counter += 1
            alt_text = f"{title} ({counter})"
        alt_texts.add(alt_text)
        file_input = {"originalSource": url, "contentType": "IMAGE", "alt": alt_text}
        if filename := build_image_filename(title, url):
            file_input["filename"] = filename
        file_inputs.append(file_input)
    return file_inputs


def build_image_filename(title: str, url: str) -> str | None:
    """Return a name to replace the one in `url`, which is public and may contain an article number.

    Return None if `url` has no image extension, because Shopify refuses a name with another extension.
    """
    url_match = _IMAGE_URL_PATTERN.match(url)
    if url_match is None:
        return None
    ascii_title = build_slug(title).encode("ascii", "ignore").decode()
    stem = build_product_handle(ascii_title, compute_fingerprint(url)[:_FILENAME_HASH_LENGTH])
    return f"{stem}{url_match[1]}"


def build_media_inputs(title: str, urls: Iterable[str], existing_media: list[JsonObject]) -> list[JsonObject]:
    """Return the `media` inputs that append `urls` to `existing_media`, up to `MAX_IMAGES` in total."""
    file_inputs = build_image_inputs(title, urls, [node["alt"] for node in existing_media])
    capacity = max(MAX_IMAGES - len(existing_media), 0)
    return [
        {"originalSource": file["originalSource"], "mediaContentType": "IMAGE", "alt": file["alt"]}
        for file in file_inputs[:capacity]
    ]


def build_variant_image_input(
    urls: Sequence[str], media_ids_by_url: Mapping[str, str], new_media: list[JsonObject]
) -> JsonObject:
    """Return the input that shows the first of `urls` on a variant, if the product has or gets that image."""
    if not urls:
        return {}
    if urls[0] in media_ids_by_url:
        return {"mediaId": media_ids_by_url[urls[0]]}
    if any(media["originalSource"] == urls[0] for media in new_media):
        return {"mediaSrc": [urls[0]]}
    return {}


def format_retired_sku(variant: Variant) -> str:
    """Return the SKU that `variant` is renamed to when it is retired."""
    return f"{variant.sku[:200]}-old-{variant.variant_id}"


def is_retired_sku(sku: str, variant_id: str) -> bool:
    """Return whether `sku` is a result of `format_retired_sku` for the variant."""
    return sku.endswith(f"-old-{variant_id}")


def _build_field_input(scope: FieldScope, values: FieldValues, keys: Iterable[str]) -> JsonObject:
    field_input: JsonObject = {}
    for spec in map(fields.get_field_spec, keys):
        if spec.scope is scope:
            merge_input(field_input, spec.write(values.get(spec.key)))
    return field_input


def merge_input(target: JsonObject, addition: JsonObject) -> None:
    """Add `addition` to `target`. Objects under the same name are merged, and lists are concatenated."""
    for name, value in addition.items():
        if isinstance(value, dict):
            merge_input(target.setdefault(name, {}), value)
        elif isinstance(value, list):
            target.setdefault(name, []).extend(value)
        else:
            target[name] = value


def _build_set_variant_input(spec: VariantCreationSpec, files_by_url: Mapping[str, JsonObject]) -> JsonObject:
    """Return one element of the `variants` input of `productSet`."""
    variant_input = spec.input_fields | {
        # Shopify does not document whether `productSet` uses the SKU in `inventoryItem`.
        "sku": spec.input_fields["inventoryItem"]["sku"],
        "optionValues": [
            {"optionName": name, "name": value} for name, value in spec.values_by_option.items()
        ],
    }
    if spec.location_ids:
        # Activates the inventory levels. The quantities follow through the stock queue.
        variant_input["inventoryQuantities"] = [
            {"locationId": format_gid("Location", location_id), "name": "available", "quantity": 0}
            for location_id in spec.location_ids
        ]
    if spec.image_urls and spec.image_urls[0] in files_by_url:
        variant_input["file"] = files_by_url[spec.image_urls[0]]
    return variant_input
