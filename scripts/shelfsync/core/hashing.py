"""Short hashes for change detection. They are stored in the database, so the encoding must not change."""

import hashlib

from msgspec import json
from xxhash import xxh3_64_hexdigest


def compute_fingerprint(value: object) -> str:
    """Return the hash of the canonical JSON encoding of `value`."""
    return hash_bytes(encode_canonical_json(value))


def compute_feed_fingerprint(*values: object) -> str:
    """Return the hash of a feed's settings or source version. Released databases store these as XXH3."""
    return xxh3_64_hexdigest(encode_canonical_json(values))


def encode_canonical_json(value: object) -> bytes:
    """Encode `value` as JSON with sorted keys, so that insertion order does not affect the result."""
    return json.encode(value, order="sorted")


def hash_bytes(data: bytes) -> str:
    """Return a BLAKE2b digest of `data` as 20 hexadecimal digits."""
    return hashlib.blake2b(data, digest_size=10).hexdigest()
