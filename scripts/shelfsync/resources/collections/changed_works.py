"""Discards the classification of a work whose texts are no longer those by which it was classified."""

from collections.abc import Mapping

from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.resources.collections.book import Book, compute_work_key
from shelfsync.resources.collections.text_signatures import are_signatures_dissimilar, compute_signature
from shelfsync.store import book_signatures
from shelfsync.store.invalidation import Event, emit_event


def invalidate_changed_works(db: Db, books_by_sku: Mapping[str, Book]) -> None:
    """Compare each book with its SKU's stored signature, and store those that are new or dissimilar.

    Signatures are kept by SKU, because the copies of one work may have different descriptions.
    """
    old_signatures = book_signatures.get_signatures_by_sku(db, books_by_sku)
    new_signatures, changed_work_keys = {}, set()
    for sku, book in books_by_sku.items():
        old_signature, signature = old_signatures.get(sku), compute_signature(book)
        if old_signature is None:
            new_signatures[sku] = signature
        elif old_signature != signature and are_signatures_dissimilar(old_signature, signature):
            new_signatures[sku] = signature
            changed_work_keys.add(compute_work_key(book))
    if not new_signatures:
        return
    with open_transaction(db):
        book_signatures.save_signatures(db, new_signatures)
        if changed_work_keys:
            emit_event(db, Event.WORK_CHANGED, book_signatures.invalidate_works(db, changed_work_keys))
