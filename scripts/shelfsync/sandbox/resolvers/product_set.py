"""The resolver of `productSet`: an upsert in which every list in the input replaces the stored list."""

from dataclasses import dataclass

from shelfsync.sandbox.errors import ApiError, FieldPath, Json, UserError, assign_error_code
from shelfsync.sandbox.model import (
    DEFAULT_OPTION_NAME,
    DEFAULT_VARIANT_TITLE,
    TITLE_SEPARATOR,
    MediaImage,
    Metafield,
    Product,
    ProductVariant,
)
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry
from shelfsync.sandbox.resolvers.inventory import WRITABLE_QUANTITY_NAMES
from shelfsync.sandbox.resolvers.media import resolve_image_status, validate_image_input
from shelfsync.sandbox.resolvers.metafields import get_metafield_name, parse_metafields
from shelfsync.sandbox.resolvers.option_input import OPTION_NAME_ERROR_CODES, parse_options
from shelfsync.sandbox.resolvers.product_input import (
    apply_product_input,
    consume_daily_variant_quota,
    get_collections,
    raise_if_product_busy,
    validate_membership_changes,
    validate_product_input,
)
from shelfsync.sandbox.resolvers.products import find_product_by_identifier
from shelfsync.sandbox.resolvers.variant_input import (
    InitialQuantity,
    apply_variant_input,
    set_initial_quantities,
    validate_variant_input,
)
from shelfsync.sandbox.shop import Shop
from shelfsync.sandbox.store import normalize_handle

resolvers = ResolverRegistry()

MAX_QUANTITY_ROWS = 50_000
DEFAULT_OPTIONS = {DEFAULT_OPTION_NAME: [DEFAULT_VARIANT_TITLE]}


@dataclass(slots=True)
class _VariantSetChange:
    """The validated input of one variant, and the variant that it updates, if any."""

    input: Json
    existing_variant: ProductVariant | None
    value_name_by_option: dict[str, str]
    metafields: list[Metafield]


def _compute_input_cost(args: Json) -> float:
    product_input = args["input"]
    variants = product_input.get("variants") or ()
    metafield_count = sum(len(owner.get("metafields") or ()) for owner in (product_input, *variants))
    variant_file_count = sum(bool(variant.get("file")) for variant in variants)
    return (
        0.2 * len(variants)
        + 0.4 * metafield_count
        + 0.6 * variant_file_count
        + 1.9 * len(product_input.get("files") or ())
    )


@resolvers.register("Mutation.productSet", "write_products", _compute_input_cost)
def set_product(_: None, context: FieldContext) -> Json:
    """Validate the whole input, and then create or update the product."""
    shop, product_input = context.shop, context.args["input"]
    if context.args["synchronous"] is False:
        raise ApiError("The sandbox runs productSet synchronously only.")
    if shop.product_set_error_count:
        shop.product_set_error_count -= 1
        raise UserError("Something went wrong, please try again.", code="GENERIC_ERROR")
    product = _find_target_product(context)
    raise_if_product_busy(context, product)
    with assign_error_code("INVALID_PRODUCT"):
        validate_product_input(shop, product, product_input, ["input"])
    with assign_error_code("INVALID_METAFIELD"):
        metafields = _parse_product_metafields(context, product)
    with assign_error_code("INVALID_INPUT", replacing=OPTION_NAME_ERROR_CODES):
        options = parse_options(
            context, product_input.get("productOptions") or [], ["input", "productOptions"]
        )
    with assign_error_code("INVALID_VARIANT"):
        variant_changes = _parse_variants(context, product, options)
    with assign_error_code("INVALID_INPUT"):
        collections_to_join = get_collections(
            shop, product_input.get("collections"), ["input", "collections"]
        )
        collections_to_leave = []
        if product and product_input.get("collections") is not None:
            collections_to_leave = [
                collection for collection in shop.collections if collection not in collections_to_join
            ]
        validate_membership_changes(
            shop, product, collections_to_join, collections_to_leave, ["input", "collections"]
        )
        _validate_files(context, product_input.get("files") or [], variant_changes)
    consume_daily_variant_quota(context, sum(change.existing_variant is None for change in variant_changes))

    if product is None:
        handle = shop.generate_unique_handle(product_input.get("handle") or product_input["title"])
        product = shop.create_product(product_input["title"], handle)
    apply_product_input(shop, product, product_input)
    shop.replace_metafields(product, metafields)
    images_by_key = {}
    if product_input.get("files") is not None:
        images_by_key = _replace_files(context, product, product_input["files"])
    if variant_changes:
        _replace_variants(context, product, options or DEFAULT_OPTIONS, variant_changes, images_by_key)
    for collection in collections_to_join:
        shop.add_collection_member(collection, product)
    for collection in collections_to_leave:
        shop.remove_from_collection(collection, product)
    return {"product": product}


def _find_target_product(context: FieldContext) -> Product | None:
    """Return the product that the argument `identifier` names, or `None` to create one."""
    identifier, product_input = context.args.get("identifier"), context.args["input"]
    if not identifier:
        return None
    if "handle" in identifier:
        if not product_input.get("handle"):
            message = "The input field corresponding to the identifier is required."
            raise UserError(message, ["input"], "MISSING_FIELD_REQUIRED")
        if normalize_handle(product_input["handle"]) != normalize_handle(identifier["handle"]):
            message = "The identifier value does not match the value of the corresponding field in the input."
            raise UserError(message, ["input"], "INPUT_MISMATCH")
    product = find_product_by_identifier(context.shop, identifier)
    if product is None and "id" in identifier:
        raise UserError("Product does not exist", ["input", "id"], "PRODUCT_DOES_NOT_EXIST")
    return product


def _parse_product_metafields(context: FieldContext, product: Product | None) -> list[Metafield]:
    """Return all metafields that the product will have, which must include the custom id, if given."""
    metafield_inputs = context.args["input"].get("metafields")
    custom_id = (context.args.get("identifier") or {}).get("customId")
    if metafield_inputs is None:
        if product:
            return list(product.metafields)
        metafield_inputs = [custom_id] if custom_id else []
    if custom_id:
        input_tuples = [
            (get_metafield_name(metafield_input), metafield_input.get("value"), metafield_input.get("type"))
            for metafield_input in metafield_inputs
        ]
        # Shopify accepts the custom id's metafield only without a `type`.
        if (get_metafield_name(custom_id), custom_id["value"], None) not in input_tuples:
            message = "The input argument `metafields` (if present) must contain the `customId` value."
            raise UserError(message, ["input"], "METAFIELD_MISMATCH")
    return parse_metafields(context.shop, product or Product, metafield_inputs, ["input", "metafields"])


def _parse_variants(
    context: FieldContext, product: Product | None, options: dict[str, list[str]]
) -> list[_VariantSetChange]:
    """Return the variants that the product will have, in order; none if its variants stay unchanged."""
    variant_inputs = context.args["input"].get("variants")
    if variant_inputs and not options:
        message = "Product options input is required when updating variants"
        raise UserError(message, ["input", "productOptions"], "PRODUCT_OPTIONS_INPUT_MISSING")
    if options and not variant_inputs:
        message = "Variants input is required when updating product options"
        raise UserError(message, ["input", "variants"], "VARIANTS_INPUT_MISSING")
    if not variant_inputs:
        return (
            [] if product else [_VariantSetChange({}, None, {DEFAULT_OPTION_NAME: DEFAULT_VARIANT_TITLE}, [])]
        )
    if len(variant_inputs) > context.options.max_variants:
        raise UserError("The product has too many variants.", ["input", "variants"], "VARIANTS_OVER_LIMIT")
    row_count = sum(len(variant_input.get("inventoryQuantities") or ()) for variant_input in variant_inputs)
    if row_count > MAX_QUANTITY_ROWS:
        message = f"Input contains more than {MAX_QUANTITY_ROWS} inventory quantities."
        raise UserError(message, ["input", "variants"], "INVENTORY_QUANTITIES_LIMIT_EXCEEDED")
    changes_by_title: dict[str, _VariantSetChange] = {}
    for index, variant_input in enumerate(variant_inputs):
        path: FieldPath = ["input", "variants", index]
        value_name_by_option = _parse_option_values(
            options, variant_input["optionValues"], [*path, "optionValues"]
        )
        title = TITLE_SEPARATOR.join(value_name_by_option.values())
        if title in changes_by_title:
            raise UserError(f"The variant '{title}' already exists.", path)
        validate_variant_input(context.shop, variant_input, path)
        existing_variant = _find_existing_variant(context, product, variant_input, title, path)
        _validate_quantities(context.shop, existing_variant, variant_input, path)
        metafield_inputs = variant_input.get("metafields") or []
        metafields = parse_metafields(
            context.shop, existing_variant or ProductVariant, metafield_inputs, [*path, "metafields"]
        )
        changes_by_title[title] = _VariantSetChange(
            variant_input, existing_variant, value_name_by_option, metafields
        )
    # A variant without a `position` keeps its position in the input.
    positions = {
        title: change.input.get("position") or index + 1
        for index, (title, change) in enumerate(changes_by_title.items())
    }
    return [changes_by_title[title] for title in sorted(changes_by_title, key=positions.__getitem__)]


def _parse_option_values(
    options: dict[str, list[str]], value_inputs: list[Json], path: FieldPath
) -> dict[str, str]:
    selected_names = {value_input.get("optionName"): value_input.get("name") for value_input in value_inputs}
    if not selected_names.keys() <= options.keys():
        raise UserError("Option does not exist", path, "OPTION_DOES_NOT_EXIST")
    if any(selected_names.get(name) not in values for name, values in options.items()):
        raise UserError("Option value does not exist", path, "OPTION_VALUE_DOES_NOT_EXIST")
    return {name: str(selected_names[name]) for name in options}


def _find_existing_variant(
    context: FieldContext, product: Product | None, variant_input: Json, title: str, path: FieldPath
) -> ProductVariant | None:
    """Return the variant that `variant_input` updates, matched by id or else by `title`."""
    if variant_input.get("id"):
        variant = context.shop.find_node(ProductVariant, variant_input["id"])
        if variant is None or variant.product is not product:
            raise UserError("Product variant does not exist", [*path, "id"], "PRODUCT_VARIANT_DOES_NOT_EXIST")
        return variant
    if product is None or not context.options.product_set_keeps_variant_ids:
        return None
    return next((variant for variant in product.variants if variant.title == title), None)


def _validate_quantities(
    shop: Shop, existing_variant: ProductVariant | None, variant_input: Json, path: FieldPath
) -> None:
    for index, row in enumerate(variant_input.get("inventoryQuantities") or ()):
        row_path = [*path, "inventoryQuantities", index]
        location = shop.find_active_location(row["locationId"])
        if location is None:
            raise UserError("The specified location could not be found.", [*row_path, "locationId"])
        if row["name"] not in WRITABLE_QUANTITY_NAMES:
            raise UserError("The quantity name must be 'available' or 'on_hand'.", [*row_path, "name"])
        if existing_variant is None:
            continue
        level = existing_variant.inventory_item.find_level(location)
        if level is None or not level.is_active:
            raise UserError("The variant is not stocked at the location.", [*row_path, "locationId"])


def _get_file_key(file: Json) -> str:
    return str(file.get("id") or file.get("originalSource"))


def _validate_files(
    context: FieldContext, files: list[Json], variant_changes: list[_VariantSetChange]
) -> None:
    for index, file in enumerate(files):
        path: FieldPath = ["input", "files", index]
        if not file.get("id"):
            validate_image_input(file, path)
            continue
        image = context.shop.find_node(MediaImage, file["id"])
        if image is None:
            raise UserError(f"File id {file['id']} does not exist.", [*path, "id"])
        if context.options.rejects_failed_file_id and resolve_image_status(image, context) == "FAILED":
            raise UserError(f"File id {file['id']} has failed.", [*path, "id"])
    file_keys = set(map(_get_file_key, files))
    for index, change in enumerate(variant_changes):
        if change.input.get("file") and _get_file_key(change.input["file"]) not in file_keys:
            raise UserError(
                "The file must be in the product's files too.", ["input", "variants", index, "file"]
            )


def _replace_files(context: FieldContext, product: Product, files: list[Json]) -> dict[str, MediaImage]:
    """Replace the product's images, and return them by the id or URL in `files`.

    An id keeps an existing image, whereas a URL creates a new image every time.
    """
    shop = context.shop
    old_images = product.media
    images = []
    for file in files:
        image = shop.find_node(MediaImage, file.get("id")) or shop.add_image(product, file["originalSource"])
        image.alt = file.get("alt", image.alt)
        image.filename = file.get("filename", image.filename)
        images.append(image)
    product.media = tuple(
        dict.fromkeys(images if context.options.files_list_replaces else [*old_images, *images])
    )
    if not context.options.keeps_detached_files:
        for image in set(old_images).difference(product.media):
            shop.unregister_node(image)
    linkable_images = product.media if context.options.files_keep_variant_links else ()
    for variant in product.variants:
        variant.media = tuple(image for image in variant.media if image in linkable_images)
    return dict(zip(map(_get_file_key, files), images, strict=True))


def _replace_variants(
    context: FieldContext,
    product: Product,
    options: dict[str, list[str]],
    variant_changes: list[_VariantSetChange],
    images_by_key: dict[str, MediaImage],
) -> None:
    shop = context.shop
    updated_variants = [change.existing_variant for change in variant_changes]
    for omitted_variant in set(product.variants).difference(updated_variants):
        shop.remove_variant(omitted_variant)
    if product.options or options != DEFAULT_OPTIONS:
        shop.replace_options(product, options)
    variants = []
    for change in variant_changes:
        variant_input = change.input
        variant = change.existing_variant or shop.create_variant(product)
        shop.select_option_values(variant, change.value_name_by_option)
        if not context.options.product_set_applies_item_sku:
            item_input = variant_input.get("inventoryItem") or {}
            variant_input = variant_input | {
                "inventoryItem": {name: value for name, value in item_input.items() if name != "sku"}
            }
        apply_variant_input(shop, variant, variant_input, is_new=change.existing_variant is None)
        if variant_input.get("metafields") is not None:
            shop.replace_metafields(variant, change.metafields)
        if variant_input.get("file"):
            variant.media = (images_by_key[_get_file_key(variant_input["file"])],)
        quantities = [
            InitialQuantity(level["locationId"], level["name"], level["quantity"])
            for level in variant_input.get("inventoryQuantities") or ()
        ]
        set_initial_quantities(context, variant, quantities)
        variants.append(variant)
    product.variants = tuple(variants)
    shop.prune_option_values(product)
