"""Resolvers that read, add and reorder a product's options."""

from typing import TypeVar

from shelfsync.sandbox.errors import Json, UserError
from shelfsync.sandbox.model import MAX_OPTIONS, Product, ProductOption, ProductOptionValue, ProductVariant
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry
from shelfsync.sandbox.resolvers.option_input import parse_options
from shelfsync.sandbox.resolvers.product_input import get_writable_product

resolvers = ResolverRegistry()

OptionOrValueT = TypeVar("OptionOrValueT", ProductOption, ProductOptionValue)


@resolvers.register("Product.options")
def resolve_options(product: Product, context: FieldContext) -> tuple[ProductOption, ...]:
    return context.shop.ensure_options(product)[: context.args.get("first")]


@resolvers.register("ProductVariant.selectedOptions")
def resolve_selected_options(variant: ProductVariant, context: FieldContext) -> list[Json]:
    context.shop.ensure_options(variant.product)
    return [
        {"name": value.option.name, "value": value.name, "optionValue": value}
        for value in variant.selected_values
    ]


@resolvers.register("Mutation.productOptionsCreate", "write_products")
def create_options(_: None, context: FieldContext) -> Json:
    """Add options to a product. They replace the default option."""
    shop = context.shop
    product = get_writable_product(context, context.args["productId"], ["productId"])
    new_options = parse_options(context, context.args["options"], ["options"])
    existing_options = () if product.has_only_default_variant else shop.ensure_options(product)
    duplicate_names = new_options.keys() & {option.name for option in existing_options}
    if duplicate_names:
        raise UserError(
            f"Option '{min(duplicate_names)}' already exists.", ["options"], "OPTION_ALREADY_EXISTS"
        )
    if len(existing_options) + len(new_options) > MAX_OPTIONS:
        raise UserError(
            f"Can only specify a maximum of {MAX_OPTIONS} options.", ["options"], "OPTIONS_OVER_LIMIT"
        )
    shop.replace_options(product, {option.name: option.values for option in existing_options} | new_options)
    return {"product": product}


@resolvers.register("Mutation.productOptionsReorder", "write_products")
def reorder_options(_: None, context: FieldContext) -> Json:
    """Reorder a product's options and values, and sort its variants to match."""
    product = get_writable_product(context, context.args["productId"], ["productId"])
    option_inputs = context.args["options"]
    options = _reorder_items(
        context.shop.ensure_options(product),
        option_inputs,
        "OPTION_NAME_DOES_NOT_EXIST",
        "MISSING_OPTION_NAME",
    )
    value_names_by_option = {}
    for option, option_input in zip(options, option_inputs, strict=True):
        values = option.option_values
        if option_input.get("values"):
            values = _reorder_items(
                values, option_input["values"], "OPTION_VALUE_DOES_NOT_EXIST", "MISSING_OPTION_VALUE"
            )
        value_names_by_option[option.name] = [value.name for value in values]
    context.shop.replace_options(product, value_names_by_option)
    product.variants = tuple(
        sorted(
            product.variants,
            key=lambda variant: [
                value.option.option_values.index(value) for value in variant.selected_values
            ],
        )
    )
    return {"product": product}


def _reorder_items(
    items: tuple[OptionOrValueT, ...], item_inputs: list[Json], unknown_code: str, missing_code: str
) -> tuple[OptionOrValueT, ...]:
    """Return `items` in the order of `item_inputs`, which must name each exactly once, by id or name."""
    items_by_key = {key: item for item in items for key in (item.id, item.name)}
    keys = [item_input.get("id") or item_input.get("name") for item_input in item_inputs]
    for key in keys:
        if key not in items_by_key:
            raise UserError(f"'{key}' does not exist.", ["options"], unknown_code)
    reordered_items = tuple(items_by_key[str(key)] for key in keys)
    if len(reordered_items) != len(items) or set(reordered_items) != set(items):
        raise UserError("Each must be listed exactly once.", ["options"], missing_code)
    return reordered_items
