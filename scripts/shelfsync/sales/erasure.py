"""Removes a customer's personal data from stored and future records. The amounts stay."""

import hmac
import re
import secrets
import sqlite3
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import json

from shelfsync.core.errors import ShelfsyncError
from shelfsync.db.database import open_transaction
from shelfsync.shopify.errors import JsonObject
from shelfsync.store import meta

CHECKPOINT_TIMEOUT_MS = 5000
_HMAC_META_KEY = "erasure_key"
_EMAIL_ADDRESS_PATTERN = re.compile(r"\w[\w.+'%-]{0,63}@[\w-]+(?:\.[\w-]+)+")
_PERSONAL_ORDER_FIELDS = ("email", "customer")
# An allowlist, because Stripe has names and addresses in too many fields to list.
_RETAINED_STRIPE_FIELDS = (
    *("id", "object", "created", "livemode", "currency", "status", "charge", "captured"),
    *("amount", "amount_captured", "amount_refunded", "amount_paid", "total"),
)

# An e-mail address, a customer id or a record id. These strings are part of the stored hashes.
IdentifierType = Literal["address", "customer", "record"]


class PersonalDataEraser:
    """Redacts the records that refer to an erased identifier. The caller holds the transaction.

    The table `erased` has only an HMAC of each identifier.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        if meta.get_value(db, _HMAC_META_KEY) is None:
            meta.set_value(db, _HMAC_META_KEY, secrets.token_hex())
        self._hmac_key: str = meta.get_value(db, _HMAC_META_KEY)
        self._erased_hashes = _load_erased_hashes(db)
        self._is_rescan_required = False

    def add_erased_identifier(
        self, identifier_type: IdentifierType, value: str, *, requires_rescan: bool = True
    ) -> None:
        """Record `value` as erased. Pass `requires_rescan` if other stored records can refer to it."""
        identifier_hash = self._hash_identifier(identifier_type, value)
        if identifier_hash not in self._erased_hashes:
            self._erased_hashes.add(identifier_hash)
            self._db.execute("INSERT INTO erased VALUES (?)", (identifier_hash,))
            self._is_rescan_required |= requires_rescan

    def import_erasures(self, source_db: sqlite3.Connection) -> None:
        """Copy the erased identifiers of `source_db`, if it is a later state of this database.

        The later state may have linked an e-mail address to more ids.
        """
        if meta.get_value(source_db, _HMAC_META_KEY) != self._hmac_key:
            return
        new_hashes = _load_erased_hashes(source_db) - self._erased_hashes
        self._db.executemany("INSERT INTO erased VALUES (?)", [(new_hash,) for new_hash in new_hashes])
        self._erased_hashes |= new_hashes
        self._is_rescan_required |= bool(new_hashes)

    def redact_record(self, record_type: str, record: JsonObject) -> JsonObject | None:
        """Return the part of `record` that may be stored, or None if no part may.

        If the record belongs to an erased customer, also record its ids as erased.
        """
        if not self._erased_hashes:
            return record
        customer_id = _unwrap_id(record if record_type == "customer" else record.get("customer"))
        # Not a charge's billing address, which is entered at checkout and may be another person's.
        account_address = record.get("email") or record.get("customer_email")
        if customer_id and self._is_erased("address", account_address):
            self.add_erased_identifier("customer", customer_id)
        if not (
            self._is_erased("customer", customer_id)
            or self._is_erased("record", record["id"])
            or self._is_erased("record", _unwrap_id(record.get("charge")))
            or any(self._is_erased("address", address) for address in iter_email_addresses(record))
        ):
            return record
        self.add_erased_identifier("record", record["id"], requires_rescan=record_type == "charge")
        return remove_personal_fields(record_type, record)

    def redact_stored_records(self) -> int:
        """Redact the stored records until no new identifier turns up. Return the number of changes."""
        changed_count = 0
        while self._is_rescan_required:
            self._is_rescan_required = False
            updates, deletions = [], []
            for rowid, record_type, record_json in self._db.execute("SELECT rowid, kind, data FROM records"):
                record = json.decode(record_json)
                redacted_record = self.redact_record(record_type, record)
                if redacted_record is None:
                    deletions.append((rowid,))
                elif redacted_record != record:
                    updates.append((json.encode(redacted_record).decode(), rowid))
            self._db.executemany("UPDATE records SET data = ? WHERE rowid = ?", updates)
            self._db.executemany("DELETE FROM records WHERE rowid = ?", deletions)
            changed_count += len(updates) + len(deletions)
        return changed_count

    def _is_erased(self, identifier_type: IdentifierType, value: object) -> bool:
        return isinstance(value, str) and self._hash_identifier(identifier_type, value) in self._erased_hashes

    def _hash_identifier(self, identifier_type: IdentifierType, value: str) -> str:
        if identifier_type == "address":
            value = value.strip().lower()
        return hmac.digest(self._hmac_key.encode(), f"{identifier_type}:{value}".encode(), "sha256").hex()


def erase_customer(
    db: sqlite3.Connection, email_address: str, source_db: sqlite3.Connection | None = None
) -> int:
    """Erase the customer with `email_address` from `db`, and return the number of changed records.

    For a backup, pass the current database as `source_db`: its erasures are applied too.
    """
    with open_transaction(db):
        eraser = PersonalDataEraser(db)
        eraser.add_erased_identifier("address", email_address)
        if source_db:
            eraser.import_erasures(source_db)
        changed_count = eraser.redact_stored_records()
    # `secure_delete` misses the WAL, and the stale copies that remain when rows move between pages.
    db.execute("VACUUM")
    db.execute(f"PRAGMA busy_timeout = {CHECKPOINT_TIMEOUT_MS}")
    is_busy, *_ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise ShelfsyncError(
            "Another program is reading sales.db, so the erased data is still on disk. "
            "Close that program, and run erase-customer again."
        )
    return changed_count


def remove_personal_fields(record_type: str, record: JsonObject) -> JsonObject | None:
    """Return `record` without personal data, or None for a customer record, which has nothing else."""
    if record_type == "customer":
        return None
    if record_type == "order":
        return {name: value for name, value in record.items() if name not in _PERSONAL_ORDER_FIELDS}
    # Stripe may expand an id into the whole record, with personal data of its own.
    return {name: _unwrap_id(value) for name, value in record.items() if name in _RETAINED_STRIPE_FIELDS}


def iter_email_addresses(value: object) -> Iterator[str]:
    """Yield the possible e-mail addresses at any depth of a JSON value, including those in free text."""
    if isinstance(value, str):
        if "@" in value:
            yield value
            yield from _EMAIL_ADDRESS_PATTERN.findall(value)
    elif isinstance(value, dict):
        for child in value.values():
            yield from iter_email_addresses(child)
    elif isinstance(value, list):
        for child in value:
            yield from iter_email_addresses(child)


def _load_erased_hashes(db: sqlite3.Connection) -> set[str]:
    return {identifier_hash for (identifier_hash,) in db.execute("SELECT mark FROM erased")}


def _unwrap_id(value: Any) -> Any:
    """Return the id of a nested record, and any other value unchanged."""
    return value["id"] if isinstance(value, dict) else value
