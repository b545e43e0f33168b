"""Loads `shelfsync.toml`, and reports the first error in it as one line."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from shelfsync.config.feeds import Feed
from shelfsync.config.products import ProductsConfig
from shelfsync.config.settings import Config
from shelfsync.config.transforms import TransformStep, read_map_file
from shelfsync.core.errors import ConfigError


def load_config(path: Path) -> Config:
    """Parse and validate the file at `path`. Raise `ConfigError` if it is missing or invalid."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise ConfigError(
            f"{path} does not exist: run `shelfsync init` in that directory, or set SHELFSYNC_HOME."
        ) from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path.name} is not UTF-8 text: save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path.name} is not valid TOML: {error}.") from None
    try:
        config = msgspec.convert(document, Config)
    except msgspec.ValidationError as error:
        from msgspec.inspect import type_info

        key_error = next(_iter_key_errors(document, type_info(Config), ""), None)
        raise ConfigError(f"{path.name}: {key_error or _format_validation_error(document, error)}") from None
    read_map_files(config, path)
    return config


def read_map_files(config: Config, config_path: Path) -> None:
    """Replace the path in each `map` transform, which is relative to `config_path`, with its entries."""
    for feed_name, feed in config.feeds.items():
        for key, steps in feed.transforms.items():
            for index, step in enumerate(steps):
                if isinstance(step.map, str):
                    try:
                        steps[index] = TransformStep(map=read_map_file(config_path.parent / step.map))
                    except ConfigError as error:
                        setting = f"feeds.{feed_name}.transforms.{key}"
                        raise ConfigError(f"{config_path.name}: {setting}: {error}.") from None


def _format_validation_error(document: dict[str, Any], error: msgspec.ValidationError) -> str:
    """Return the message of `error`, with msgspec's `feeds[...]` replaced by the invalid feed's name."""
    message = str(error).replace("$.", "")
    if "feeds[...]" in message:
        for feed_name, feed_table in document["feeds"].items():
            try:
                msgspec.convert(feed_table, Feed)
            except msgspec.ValidationError:
                return message.replace("feeds[...]", f"feeds.{feed_name}")
    return message


def _iter_key_errors(value: Any, expected_type: Any, key_prefix: str) -> Iterator[str]:
    """Yield a message for each unknown or missing key in `value`, with the full path that msgspec omits.

    `expected_type` is a node of `msgspec.inspect.type_info`.
    """
    from difflib import get_close_matches

    from msgspec import inspect

    if isinstance(expected_type, inspect.UnionType):
        for member_type in expected_type.types:
            yield from _iter_key_errors(value, member_type, key_prefix)
    elif isinstance(expected_type, inspect.ListType) and isinstance(value, list):
        for item in value:
            yield from _iter_key_errors(item, expected_type.item_type, key_prefix)
    elif isinstance(expected_type, inspect.DictType) and isinstance(value, dict):
        for key, item in value.items():
            yield from _iter_key_errors(item, expected_type.value_type, f"{key_prefix}{key}.")
    elif isinstance(expected_type, inspect.StructType) and isinstance(value, dict):
        fields_by_key = {field.encode_name: field for field in expected_type.fields}
        for key, item in value.items():
            if key == "products" and expected_type.cls is Feed:
                yield from _iter_key_errors(item, inspect.type_info(ProductsConfig), f"{key_prefix}{key}.")
            elif key in fields_by_key:
                yield from _iter_key_errors(item, fields_by_key[key].type, f"{key_prefix}{key}.")
            elif similar_keys := get_close_matches(key, fields_by_key, 1):
                yield f"unknown key {key_prefix}{key}: did you mean {similar_keys[0]}?"
            else:
                yield f"unknown key {key_prefix}{key}: the valid keys are {', '.join(fields_by_key)}."
        for key, field in fields_by_key.items():
            if field.required and key not in value:
                choices = " or ".join(f'"{choice}"' for choice in getattr(field.type, "values", ()))
                remedy = f"add it as {choices}" if choices else "add it"
                yield f"{key_prefix}{key} is missing: {remedy}."
