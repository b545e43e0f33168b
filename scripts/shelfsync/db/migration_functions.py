"""SQL functions that migrations call. Like a released migration, a released function must not change."""

import hashlib
import sqlite3
from typing import Any

from msgspec import json

# The variant fields that a content of format 2 can have.
_VARIANT_FIELDS = ("barcode", "weight", "images", "options")


def register_migration_functions(db: sqlite3.Connection) -> None:
    db.create_function("hash_content", 1, _hash_content, deterministic=True)
    db.create_function("split_content", 1, _split_content, deterministic=True)
    db.create_function("quote_ids", 1, _quote_ids, deterministic=True)


def _hash_content(content_json: str) -> str:
    """Return the `contents.hash` of canonical JSON text."""
    return hashlib.blake2b(content_json.encode(), digest_size=10).hexdigest()


def _quote_ids(ids_json: str | None) -> str | None:
    """Convert a JSON list of integer ids to a sorted JSON list of strings. NULL stays NULL."""
    if ids_json is None:
        return None
    return json.encode(sorted(map(str, json.decode(ids_json)))).decode()


def _split_content(flat_json: str) -> str:
    """Convert a content of format 2, a single flat object, to the canonical JSON of format 3."""
    fields = json.decode(flat_json)
    identity = fields.pop("article", [fields.get("barcode"), fields.get("title")])
    rules_fingerprint, _, options_fingerprint = fields.pop("rules", "").partition(" ")
    creation = fields.pop("creation", None)
    policies = fields.pop("policies", {})
    variant = {
        "identity": identity,
        "fields": {key: fields.pop(key, None) for key in _VARIANT_FIELDS},
        "policies": {key: policies.pop(key, None) for key in _VARIANT_FIELDS},
        "rules_fingerprint": rules_fingerprint,
        "options_fingerprint": options_fingerprint,
        "creation": creation and _convert_creation(creation),
        "is_unsorted": fields.pop("unsorted", False),
        "is_retired": fields.pop("retired", False),
    }
    product = {"sources": fields.pop("sources", {}), "is_archived": fields.pop("archived", False)}
    content = {"variant": _drop_blank_values(variant)}
    if fields or product["is_archived"]:
        policies.pop("unsorted", None)
        product |= {"fields": fields, "policies": policies, "rules_fingerprint": rules_fingerprint}
        content["product"] = _drop_blank_values(product)
    return json.encode(content, order="sorted").decode()


def _convert_creation(creation: dict[str, Any]) -> dict[str, Any]:
    location_ids = [creation.get("location"), *creation.get("further_locations", ())]
    price = creation.get("price", {})
    return {
        "sku": creation["sku"],
        "status": creation["status"],
        "price": {part: price.get(part) for part in ("price", "compare_at", "cost")},
        "location_ids": [str(location_id) for location_id in location_ids if location_id],
        "group_key": creation.get("group"),
        "option_value_order": creation.get("order"),
    }


def _drop_blank_values(part: dict[str, Any]) -> dict[str, Any]:
    """Return `part` without blank attributes, fields and creation settings, which format 3 omits."""
    for name in ("fields", "policies", "creation"):
        part[name] = {key: value for key, value in (part.get(name) or {}).items() if value}
    return {name: value for name, value in part.items() if value}
