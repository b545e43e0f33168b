"""Resolvers for the metafields of products and variants, and for their definitions."""

import re
from collections.abc import Iterator

from shelfsync.sandbox.errors import FieldPath, Json, UserError, assign_error_code, build_access_denied_error
from shelfsync.sandbox.model import Metafield, MetafieldDefinition, MetafieldOwner, Product, ProductVariant
from shelfsync.sandbox.order_model import Order
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry
from shelfsync.sandbox.resolvers.metafield_types import get_value_error, is_supported_type
from shelfsync.sandbox.store import OwnerT, Store

resolvers = ResolverRegistry()

APP_NAMESPACE = "app--1"
MAX_DEFINITIONS = 256
MAX_METAFIELDS_PER_SET = 25
_SET_COSTS_BY_OWNER_TYPE = {"Order": 10, "ProductVariant": 2}
OWNER_TYPES: dict[str, type[MetafieldOwner]] = {"PRODUCT": Product, "PRODUCTVARIANT": ProductVariant}


def _get_namespace(identifier: Json) -> str:
    return identifier.get("namespace") or APP_NAMESPACE


def get_metafield_name(identifier: Json) -> str:
    """Return the `namespace.key` of an input object. The namespace defaults to the app's."""
    return f"{_get_namespace(identifier)}.{identifier.get('key')}"


def _validate_name(identifier: Json, path: FieldPath) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_-]{3,255}", _get_namespace(identifier)):
        raise UserError("Namespace must be 3 to 255 letters, digits, - or _.", [*path, "namespace"])
    if not re.fullmatch(r"[A-Za-z0-9_-]{2,64}", identifier.get("key") or ""):
        raise UserError("Key must be 2 to 64 letters, digits, - or _.", [*path, "key"])


def parse_metafields(
    shop: Store, owner: MetafieldOwner | type[MetafieldOwner], metafield_inputs: list[Json], path: FieldPath
) -> list[Metafield]:
    """Validate `metafield_inputs` and convert them. `owner` is a class if the owner does not exist yet."""
    return [
        _parse_metafield(shop, owner, metafield_input, [*path, index])
        for index, metafield_input in enumerate(metafield_inputs)
    ]


def _parse_metafield(
    shop: Store, owner: MetafieldOwner | type[MetafieldOwner], metafield_input: Json, path: FieldPath
) -> Metafield:
    _validate_name(metafield_input, path)
    name, value = get_metafield_name(metafield_input), metafield_input.get("value") or ""
    if isinstance(owner, MetafieldOwner):
        owner_type, existing_metafield = type(owner), owner.find_metafield(name)
    else:
        owner_type, existing_metafield = owner, None
    definition = shop.get_definitions(owner_type).get(name)
    default_type_source = definition or existing_metafield
    type_name = metafield_input.get("type") or (default_type_source.type if default_type_source else None)
    if type_name is None:
        raise UserError("Type can't be blank", [*path, "type"])
    if not is_supported_type(type_name):
        raise UserError(f"Type '{type_name}' is not a valid type.", [*path, "type"])
    if definition and type_name != definition.type:
        message = f"Type '{type_name}' must be consistent with the definition's type: '{definition.type}'."
        raise UserError(message, [*path, "type"])
    value_error = get_value_error(type_name, value)
    if value_error:
        raise UserError(value_error, [*path, "value"])
    if shop.find_metafield_owner(owner_type, name, value) not in (None, owner):
        message = "Value is already assigned to another metafield."
        raise UserError(message, [*path, "value"], "DUPLICATED_METAFIELD_VALUE")
    return Metafield(_get_namespace(metafield_input), metafield_input["key"], type_name, value)


def find_by_custom_id(shop: Store, owner_type: type[OwnerT], custom_id: Json) -> OwnerT | None:
    """Return the owner that `custom_id` identifies. Raise `UserError` if it has no `id` definition."""
    definition = shop.get_definitions(owner_type).get(get_metafield_name(custom_id))
    if definition is None or definition.type != "id":
        message = "Metafield definition of type 'id' is required when using custom ids."
        raise UserError(message, ["identifier", "customId"], "NOT_FOUND")
    return shop.find_metafield_owner(owner_type, get_metafield_name(custom_id), custom_id["value"])


@resolvers.register("AppInstallation.metafield")
@resolvers.register("Order.metafield")
@resolvers.register("Product.metafield")
@resolvers.register("ProductVariant.metafield")
def resolve_metafield(owner: MetafieldOwner, context: FieldContext) -> Metafield | None:
    return owner.find_metafield(get_metafield_name(context.args)) if owner.metafields else None


@resolvers.register("AppInstallation.metafields")
@resolvers.register("Product.metafields")
@resolvers.register("ProductVariant.metafields")
def resolve_metafields(owner: MetafieldOwner, context: FieldContext) -> list[Metafield]:
    namespace, names = context.args.get("namespace"), context.args.get("keys")
    return [
        metafield
        for metafield in owner.metafields
        if namespace in (None, metafield.namespace) and (not names or metafield.name in names)
    ]


@resolvers.register("QueryRoot.metafieldDefinitions", "read_products")
def resolve_definitions(_: None, context: FieldContext) -> list[MetafieldDefinition]:
    namespace, key = context.args.get("namespace"), context.args.get("key")
    definitions = context.shop.get_definitions(OWNER_TYPES[context.args["ownerType"]]).values()
    return [
        definition
        for definition in definitions
        if namespace in (None, definition.namespace) and key in (None, definition.key)
    ]


@resolvers.register("MetafieldDefinition.type")
def resolve_definition_type(definition: MetafieldDefinition, _: FieldContext) -> Json:
    return {"name": definition.type}


@resolvers.register("Mutation.metafieldDefinitionCreate", "write_products")
def create_definition(_: None, context: FieldContext) -> Json:
    shop, definition_input = context.shop, context.args["definition"]
    definitions = shop.get_definitions(OWNER_TYPES[definition_input["ownerType"]])
    with assign_error_code("INVALID"):
        _validate_name(definition_input, ["definition"])
    if not is_supported_type(definition_input["type"]):
        raise UserError(
            f"Type name {definition_input['type']} is not a valid type.", ["definition", "type"], "INCLUSION"
        )
    if get_metafield_name(definition_input) in definitions:
        message = f"Key is in use on the '{_get_namespace(definition_input)}' namespace."
        raise UserError(message, ["definition", "key"], "TAKEN")
    if len(definitions) >= MAX_DEFINITIONS:
        message = f"Stores can only have {MAX_DEFINITIONS} definitions for each store resource."
        raise UserError(message, ["definition"], "RESOURCE_TYPE_LIMIT_EXCEEDED")
    is_unique = definition_input["type"] == "id"
    definition = MetafieldDefinition(
        shop.allocate_id(),
        _get_namespace(definition_input),
        definition_input["key"],
        definition_input["name"],
        definition_input["type"],
        is_unique,
    )
    definitions[get_metafield_name(definition_input)] = definition
    if is_unique:
        # Index the values that were written before the definition existed.
        for owner in _iter_owners(shop):
            if owner.metafields:
                shop.replace_metafields(owner, owner.metafields)
    return {"createdDefinition": definition}


@resolvers.register("Mutation.metafieldDefinitionDelete", "write_products")
def delete_definition(_: None, context: FieldContext) -> Json:
    shop, identifier = context.shop, context.args["identifier"]
    owner_type, name = OWNER_TYPES[identifier["ownerType"]], get_metafield_name(identifier)
    definition = shop.get_definitions(owner_type).get(name)
    if definition is None:
        raise UserError("Definition not found.", ["identifier"], "NOT_FOUND")
    if context.args["deleteAllAssociatedMetafields"]:
        for owner in _iter_owners(shop):
            if isinstance(owner, owner_type) and owner.find_metafield(name):
                shop.replace_metafields(
                    owner, [metafield for metafield in owner.metafields if metafield.name != name]
                )
    elif definition.type == "id":
        message = "Deleting an id type metafield definition requires deletion of its associated metafields."
        raise UserError(message, code="ID_TYPE_DELETION_ERROR")
    del shop.get_definitions(owner_type)[name]
    return {}


def _iter_owners(shop: Store) -> Iterator[MetafieldOwner]:
    for product in shop.products:
        yield product
        yield from product.variants


def _get_owner(shop: Store, metafield_input: Json, index: int) -> MetafieldOwner:
    owner = shop.find_node(MetafieldOwner, metafield_input["ownerId"])
    if owner is None:
        raise UserError("Owner does not exist.", ["metafields", index, "ownerId"])
    return owner


def _compute_set_cost(args: Json) -> float:
    owner_ids = {metafield_input["ownerId"] for metafield_input in args["metafields"]}
    return sum(_SET_COSTS_BY_OWNER_TYPE.get(gid.split("/")[-2], 4) for gid in owner_ids if "/" in gid)


@resolvers.register("Mutation.metafieldsSet", "write_products", _compute_set_cost)
def set_metafields(_: None, context: FieldContext) -> Json:
    shop, metafield_inputs = context.shop, context.args["metafields"]
    if len(metafield_inputs) > MAX_METAFIELDS_PER_SET:
        message = f"Exceeded the maximum metafields input limit of {MAX_METAFIELDS_PER_SET}."
        raise UserError(message, ["metafields"], "LESS_THAN_OR_EQUAL_TO")
    with assign_error_code("INVALID_VALUE"):
        owners = [
            _get_owner(shop, metafield_input, index) for index, metafield_input in enumerate(metafield_inputs)
        ]
        try:
            metafields = [
                _parse_metafield(shop, owners[index], metafield_input, ["metafields", index])
                for index, metafield_input in enumerate(metafield_inputs)
            ]
        except UserError as error:
            # The only error that has a code here is a duplicate value.
            if error.code:
                error.code = "TAKEN"
            raise
    for index, (owner, metafield) in enumerate(zip(owners, metafields, strict=True)):
        if isinstance(owner, Order) and not context.options.has_scope("write_orders"):
            raise build_access_denied_error("metafieldsSet", "write_orders")
        old_metafield = owner.find_metafield(metafield.name)
        digest = old_metafield.compare_digest if old_metafield else None
        if metafield_inputs[index].get("compareDigest", digest) != digest:
            message = "The resource has been updated since it was loaded."
            raise UserError(message, ["metafields", index], "STALE_OBJECT")
    for owner, metafield in zip(owners, metafields, strict=True):
        shop.replace_metafields(owner, [*owner.metafields, metafield])
    return {"metafields": metafields}


@resolvers.register("Mutation.metafieldsDelete", "write_products")
def delete_metafields(_: None, context: FieldContext) -> Json:
    metafield_inputs = context.args["metafields"]
    owners = [
        _get_owner(context.shop, metafield_input, index)
        for index, metafield_input in enumerate(metafield_inputs)
    ]
    for owner, metafield_input in zip(owners, metafield_inputs, strict=True):
        context.shop.replace_metafields(
            owner,
            [
                metafield
                for metafield in owner.metafields
                if metafield.name != get_metafield_name(metafield_input)
            ],
        )
    return {}
