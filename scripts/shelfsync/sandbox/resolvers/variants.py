"""Resolvers for the `productVariantsBulk*` mutations: atomic, unless `allowPartialUpdates` is set."""

from dataclasses import dataclass

from shelfsync.sandbox.errors import FieldPath, Json, UserError, assign_error_code
from shelfsync.sandbox.model import MediaImage, Metafield, Product, ProductVariant
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry
from shelfsync.sandbox.resolvers.media import append_media, get_product_image, validate_new_media
from shelfsync.sandbox.resolvers.metafields import parse_metafields
from shelfsync.sandbox.resolvers.option_input import OPTION_NAME_ERROR_CODES, parse_selected_values
from shelfsync.sandbox.resolvers.product_input import consume_daily_variant_quota, get_writable_product
from shelfsync.sandbox.resolvers.variant_input import (
    InitialQuantity,
    apply_variant_input,
    set_initial_quantities,
    validate_variant_input,
)

resolvers = ResolverRegistry()

# Error codes that `productVariantsBulkUpdate` has and `productVariantsBulkCreate` lacks.
UPDATE_ONLY_CODES = ("OPTION_DOES_NOT_EXIST", "OPTION_VALUE_DOES_NOT_EXIST", "CANNOT_SPECIFY_BOTH")

# A variant's normalized option values, which must be unique within its product.
_Combination = tuple[str, ...]


@dataclass(slots=True)
class _VariantChange:
    """The validated input of one variant, and the variant that it updates, if any."""

    input: Json
    existing_variant: ProductVariant | None
    value_name_by_option: dict[str, str]
    metafields: list[Metafield]
    image: MediaImage | None


def _compute_input_cost(args: Json) -> float:
    """Return the cost by the weights of `productSet`, as Shopify documents none for these mutations."""
    metafield_count = sum(len(variant_input.get("metafields") or ()) for variant_input in args["variants"])
    return int(0.2 * len(args["variants"]) + 0.4 * metafield_count + 1.9 * len(args.get("media") or ()))


@resolvers.register("Mutation.productVariantsBulkCreate", "write_products", _compute_input_cost)
def create_variants(_: None, context: FieldContext) -> Json:
    """Add variants. Depending on `strategy`, this deletes the product's only existing variant."""
    product = get_writable_product(context, context.args["productId"], ["productId"])
    strategy = context.args["strategy"]
    removes_standalone_variant = len(product.variants) == 1 and (
        strategy == "REMOVE_STANDALONE_VARIANT"
        or (strategy == "DEFAULT" and product.has_only_default_variant)
    )
    removed_variants = product.variants if removes_standalone_variant and context.args["variants"] else ()
    used_combinations = _collect_combinations(context, product, excluded_variants=removed_variants)
    changes = []
    with assign_error_code("INVALID_INPUT", replacing=(*OPTION_NAME_ERROR_CODES, *UPDATE_ONLY_CODES)):
        validate_new_media(product, context.args.get("media") or [])
        for index, variant_input in enumerate(context.args["variants"]):
            changes.append(_parse_new_variant(context, product, variant_input, ["variants", index]))
            _reserve_combination(context, product, changes[-1], used_combinations, ["variants", index])
    if len(used_combinations) > context.options.max_variants:
        raise UserError(f"A product can have at most {context.options.max_variants} variants.", ["variants"])
    consume_daily_variant_quota(context, len(changes))
    variants = _apply_changes(context, product, changes)
    for variant in removed_variants:
        context.shop.remove_variant(variant)
    context.shop.prune_option_values(product)
    return {"product": product, "productVariants": variants}


@resolvers.register("Mutation.productVariantsBulkUpdate", "write_products", _compute_input_cost)
def update_variants(_: None, context: FieldContext) -> Json:
    product = get_writable_product(context, context.args["productId"], ["productId"])
    with assign_error_code("INVALID_INPUT"):
        validate_new_media(product, context.args.get("media") or [])
    renamed_ids = {
        variant_input.get("id")
        for variant_input in context.args["variants"]
        if variant_input.get("optionValues")
    }
    used_combinations: set[_Combination] = set()
    if renamed_ids:
        renamed_variants = tuple(variant for variant in product.variants if variant.id in renamed_ids)
        used_combinations = _collect_combinations(context, product, excluded_variants=renamed_variants)
    changes, errors = [], []
    for index, variant_input in enumerate(context.args["variants"]):
        try:
            with assign_error_code("INVALID_INPUT", replacing=OPTION_NAME_ERROR_CODES):
                change = _parse_variant_update(context, product, variant_input, ["variants", index])
                if change.value_name_by_option:
                    _reserve_combination(context, product, change, used_combinations, ["variants", index])
            changes.append(change)
        except UserError as error:
            errors.append(error)
    if errors and not context.args["allowPartialUpdates"]:
        return {
            "product": product,
            "userErrors": errors if context.options.reports_all_invalid_rows else errors[:1],
        }
    variants = _apply_changes(context, product, changes)
    if renamed_ids:
        context.shop.prune_option_values(product)
    return {"product": product, "productVariants": variants, "userErrors": errors}


@resolvers.register("Mutation.productVariantsBulkReorder", "write_products")
def reorder_variants(_: None, context: FieldContext) -> Json:
    product = get_writable_product(context, context.args["productId"], ["productId"])
    variants = list(product.variants)
    for move in sorted(context.args["positions"], key=lambda move: move["position"]):
        variant = context.shop.find_node(ProductVariant, move["id"])
        if variant is None or variant.product is not product:
            raise UserError("Product variant does not exist.", ["positions"], "MISSING_VARIANT")
        if move["position"] < 1:
            raise UserError("Product variant position cannot be below 1.", ["positions"], "INVALID_POSITION")
        variants.remove(variant)
        variants.insert(move["position"] - 1, variant)
    product.variants = tuple(variants)
    return {"product": product}


@resolvers.register("Mutation.productVariantsBulkDelete", "write_products")
def delete_variants(_: None, context: FieldContext) -> Json:
    shop = context.shop
    product = get_writable_product(context, context.args["productId"], ["productId"])
    deleted_variants = [variant for variant in product.variants if variant.id in context.args["variantsIds"]]
    if len(deleted_variants) < len(set(context.args["variantsIds"])):
        message = "At least one variant does not belong to the product"
        raise UserError(message, ["variantsIds"], "AT_LEAST_ONE_VARIANT_DOES_NOT_BELONG_TO_THE_PRODUCT")
    if len(deleted_variants) == len(product.variants) and not context.options.replaces_last_deleted_variant:
        raise UserError("Cannot delete the last variant.", ["variantsIds"], "CANNOT_DELETE_LAST_VARIANT")
    for variant in deleted_variants:
        shop.remove_variant(variant)
    if not product.variants:
        product.options = ()
        shop.create_variant(product)
    shop.prune_option_values(product)
    return {"product": product}


def _parse_new_variant(
    context: FieldContext, product: Product, variant_input: Json, path: FieldPath
) -> _VariantChange:
    if variant_input.get("id"):
        raise UserError("Input must be for a new variant.", [*path, "id"], "NO_KEY_ON_CREATE")
    change = _parse_variant(context, product, None, variant_input, path)
    for option in context.shop.ensure_options(product):
        if option.name not in change.value_name_by_option:
            message = f"You need to add option values for {option.name}"
            raise UserError(message, path, "NEED_TO_ADD_OPTION_VALUES")
    for level in variant_input.get("inventoryQuantities") or ():
        if context.shop.find_active_location(level["locationId"]) is None:
            message = "Quantity couldn't be set because the location was deleted."
            raise UserError(message, [*path, "inventoryQuantities"], "TRACKED_VARIANT_LOCATION_NOT_FOUND")
    return change


def _parse_variant_update(
    context: FieldContext, product: Product, variant_input: Json, path: FieldPath
) -> _VariantChange:
    if not variant_input.get("id"):
        raise UserError(
            "Product variant is missing ID attribute", [*path, "id"], "PRODUCT_VARIANT_ID_MISSING"
        )
    variant = context.shop.find_node(ProductVariant, variant_input["id"])
    if variant is None or variant.product is not product:
        raise UserError("Product variant does not exist", [*path, "id"], "PRODUCT_VARIANT_DOES_NOT_EXIST")
    if variant_input.get("inventoryQuantities"):
        message = "Inventory quantities can only be provided during create."
        raise UserError(message, [*path, "inventoryQuantities"], "NO_INVENTORY_QUANTITIES_ON_VARIANTS_UPDATE")
    change = _parse_variant(context, product, variant, variant_input, path)
    if change.value_name_by_option:
        current_values = {value.option.name: value.name for value in variant.selected_values}
        change.value_name_by_option = current_values | change.value_name_by_option
    return change


def _parse_variant(
    context: FieldContext,
    product: Product,
    existing_variant: ProductVariant | None,
    variant_input: Json,
    path: FieldPath,
) -> _VariantChange:
    validate_variant_input(context.shop, variant_input, path)
    value_name_by_option = {}
    value_inputs = variant_input.get("optionValues")
    if value_inputs:
        value_name_by_option = parse_selected_values(
            context, context.shop.ensure_options(product), value_inputs, [*path, "optionValues"]
        )
    if variant_input.get("mediaId") and variant_input.get("mediaSrc"):
        raise UserError("Cannot specify both `mediaId` and `mediaSrc`.", path, "CANNOT_SPECIFY_BOTH")
    if len(variant_input.get("mediaSrc") or ()) > 1:
        raise UserError("A variant takes one image at most.", [*path, "mediaSrc"])
    with assign_error_code(
        "INVALID_INPUT", replacing=("MEDIA_DOES_NOT_EXIST_ON_PRODUCT", "DUPLICATED_METAFIELD_VALUE")
    ):
        image = None
        if variant_input.get("mediaId"):
            image = get_product_image(product, variant_input["mediaId"], [*path, "mediaId"])
        metafields = parse_metafields(
            context.shop,
            existing_variant or ProductVariant,
            variant_input.get("metafields") or [],
            [*path, "metafields"],
        )
    return _VariantChange(variant_input, existing_variant, value_name_by_option, metafields, image)


def _collect_combinations(
    context: FieldContext, product: Product, excluded_variants: tuple[ProductVariant, ...]
) -> set[_Combination]:
    """Return the option value combinations of the product's variants, except `excluded_variants`."""
    context.shop.ensure_options(product)
    other_variants = (variant for variant in product.variants if variant not in excluded_variants)
    return {
        tuple(context.shop.normalize_option_value(value.name) for value in variant.selected_values)
        for variant in other_variants
    }


def _reserve_combination(
    context: FieldContext,
    product: Product,
    change: _VariantChange,
    used_combinations: set[_Combination],
    path: FieldPath,
) -> None:
    """Add the option values of `change` to `used_combinations`. Raise `UserError` on a duplicate."""
    combination = tuple(
        context.shop.normalize_option_value(change.value_name_by_option[option.name])
        for option in product.options
    )
    if combination in used_combinations:
        suggests_new_value = (
            context.options.duplicate_variant_suggests_new_value and change.existing_variant is None
        )
        code = (
            "VARIANT_ALREADY_EXISTS_CHANGE_OPTION_VALUE" if suggests_new_value else "VARIANT_ALREADY_EXISTS"
        )
        raise UserError(f"The variant '{' / '.join(combination)}' already exists.", path, code)
    used_combinations.add(combination)


def _apply_changes(
    context: FieldContext, product: Product, changes: list[_VariantChange]
) -> list[ProductVariant]:
    """Write the mutation's media and `changes`, and return the variants in the order of the response."""
    shop = context.shop
    variants = []
    new_images_by_url = {
        image.source: image for image in append_media(shop, product, context.args.get("media") or [])
    }
    for change in changes:
        variant_input = change.input
        variant = change.existing_variant or shop.create_variant(product)
        if change.value_name_by_option:
            shop.select_option_values(variant, change.value_name_by_option)
        apply_variant_input(shop, variant, variant_input, is_new=change.existing_variant is None)
        if variant_input.get("metafields") is not None:
            retained_metafields = (
                variant.metafields if context.options.variant_update_keeps_metafields else ()
            )
            shop.replace_metafields(variant, [*retained_metafields, *change.metafields])
        # A `mediaSrc` that is not in the mutation's `media` argument links no image.
        image = change.image
        if image is None and variant_input.get("mediaSrc"):
            image = new_images_by_url.get(variant_input["mediaSrc"][0])
        if image or "mediaId" in variant_input:
            variant.media = (image,) if image else ()
        if change.existing_variant is None:
            quantities = [
                InitialQuantity(level["locationId"], "available", level["availableQuantity"])
                for level in variant_input.get("inventoryQuantities") or ()
            ]
            set_initial_quantities(context, variant, quantities)
        variants.append(variant)
    return variants if context.options.replies_with_variants_in_order else variants[::-1]
