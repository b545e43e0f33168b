"""The collections that a product is assigned to."""

from enum import StrEnum

from msgspec import json

from shelfsync.model.base import Record


class ClassificationSource(StrEnum):
    """What has decided a product's collections. `collections_why` says it in words."""

    SETTINGS = "settings"
    LOCAL_CLASSIFIER = "own_shelves"
    LANGUAGE_MODEL = "model"
    MERCHANT = "merchant"
    MERCHANT_WHILE_PENDING = "merchant_while_waiting"
    PENDING = "nothing_yet"
    SKIPPED_AS_LINKED = "nothing_as_adopted"


# The anomaly type that holds the local classifier's first assignments for approval.
FIRST_CLASSIFICATION = "first_learned"


class CollectionsValue(Record, frozen=True):
    # A JSON list of ids, sorted only so that equal sets have equal text.
    collections: str | None = None

    @classmethod
    def from_ids(cls, ids: set[str]) -> "CollectionsValue":
        return cls(json.encode(sorted(ids)).decode())

    @property
    def ids(self) -> set[str]:
        return json.decode(self.collections or "[]", type=set[str])
