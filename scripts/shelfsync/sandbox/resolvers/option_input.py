"""Validates the product options and option values in the input of mutations."""

from shelfsync.sandbox.errors import FieldPath, Json, UserError
from shelfsync.sandbox.model import MAX_OPTIONS, TITLE_SEPARATOR, ProductOption
from shelfsync.sandbox.resolver_registry import FieldContext
from shelfsync.sandbox.resolvers.variant_input import MAX_TEXT_LENGTH

# Error codes that only `productOptionsCreate` has.
OPTION_NAME_ERROR_CODES = (
    "INVALID_NAME",
    "OPTION_NAME_MISSING",
    "OPTION_NAME_TOO_LONG",
    "OPTION_VALUE_NAME_TOO_LONG",
)


def parse_options(context: FieldContext, option_inputs: list[Json], path: FieldPath) -> dict[str, list[str]]:
    """Validate `option_inputs`, and return the names of the values by option name."""
    if len(option_inputs) > MAX_OPTIONS:
        raise UserError(f"Can only specify a maximum of {MAX_OPTIONS} options.", path, "OPTIONS_OVER_LIMIT")
    value_names_by_option: dict[str, list[str]] = {}
    for index, option_input in enumerate(option_inputs):
        name = option_input.get("name") or ""
        name_path = [*path, index, "name"]
        if not name.strip():
            raise UserError("Each option must have a name specified.", name_path, "OPTION_NAME_MISSING")
        if len(name) > MAX_TEXT_LENGTH:
            raise UserError("Option name is too long.", name_path, "OPTION_NAME_TOO_LONG")
        if TITLE_SEPARATOR in name:
            raise UserError("Option name can't contain ' / '.", name_path, "INVALID_NAME")
        if name in value_names_by_option:
            raise UserError(f"Duplicated option name '{name}'.", name_path, "DUPLICATED_OPTION_NAME")
        value_names_by_option[name] = [value.get("name") or "" for value in option_input.get("values") or ()]
        _validate_value_names(context, value_names_by_option[name], [*path, index, "values"])
    return value_names_by_option


def _validate_value_names(context: FieldContext, names: list[str], path: FieldPath) -> None:
    if not names:
        raise UserError("Each option must have at least one option value.", path, "OPTION_VALUES_MISSING")
    if len(names) > context.options.max_option_values:
        raise UserError("The option has too many values.", path, "OPTION_VALUES_OVER_LIMIT")
    if len(set(map(context.shop.normalize_option_value, names))) < len(names):
        raise UserError("Duplicated option value.", path, "DUPLICATED_OPTION_VALUE")
    for index, name in enumerate(names):
        _validate_value_name(context, name, [*path, index, "name"])


def _validate_value_name(context: FieldContext, name: str, path: FieldPath) -> None:
    if len(name) > MAX_TEXT_LENGTH:
        raise UserError("Option value name is too long.", path, "OPTION_VALUE_NAME_TOO_LONG")
    if not name.strip() or (TITLE_SEPARATOR in name and context.options.rejects_slash_in_option_value):
        raise UserError("Option value name is invalid.", path, "INVALID_NAME")


def parse_selected_values(
    context: FieldContext, options: tuple[ProductOption, ...], value_inputs: list[Json], path: FieldPath
) -> dict[str, str]:
    """Validate a variant's `value_inputs`, and return the name of its value by option name.

    Each option must be one of `options`, but a value may be new.
    """
    value_name_by_option = {}
    for index, value_input in enumerate(value_inputs):
        option = _find_option(options, value_input)
        if option is None or option.name in value_name_by_option:
            raise UserError("Option does not exist", [*path, index], "OPTION_DOES_NOT_EXIST")
        value_name_by_option[option.name] = _parse_value_name(context, option, value_input, [*path, index])
    return value_name_by_option


def _find_option(options: tuple[ProductOption, ...], value_input: Json) -> ProductOption | None:
    for option in options:
        if option.id == value_input.get("optionId") or option.name == value_input.get("optionName"):
            return option
    return None


def _parse_value_name(
    context: FieldContext, option: ProductOption, value_input: Json, path: FieldPath
) -> str:
    if value_input.get("id"):
        for value in option.option_values:
            if value.id == value_input["id"]:
                return value.name
        raise UserError("Option value does not exist", path, "OPTION_VALUE_DOES_NOT_EXIST")
    if option.linked_metafield:
        message = "Cannot set name for an option value linked to a metafield"
        raise UserError(message, path, "CANNOT_SET_NAME_FOR_LINKED_OPTION_VALUE")
    name = value_input.get("name") or ""
    _validate_value_name(context, name, [*path, "name"])
    return name
