"""The table `image_files`. The caller of a function that writes holds the transaction."""

from collections.abc import Collection, Iterable

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.base import Record


class ImageFile(Record, frozen=True):
    """A row of `image_files`."""

    feed: str
    name: str
    version: str
    reference: str | None


def get_files_by_name(db: Db, feed_name: str) -> dict[str, ImageFile]:
    return {
        file.name: file for file in sql.select_structs(db, ImageFile, "image_files", "feed = ?", feed_name)
    }


def get_reference(db: Db, feed_name: str, name: str) -> str | None:
    """Return the reference of the feed's file `name`, or None if no valid file has had that name."""
    query = "SELECT reference FROM image_files WHERE feed = ? AND name = ?"
    return next(iter(sql.fetch_column(db, query, feed_name, name)), None)


def list_references(db: Db) -> list[str]:
    return sql.fetch_column(db, "SELECT reference FROM image_files WHERE reference IS NOT NULL")


def save_files(db: Db, files: Iterable[ImageFile]) -> None:
    sql.insert_structs(db, ImageFile, "image_files", files, "INSERT OR REPLACE")


def delete_files(db: Db, feed_name: str, names: Collection[str]) -> None:
    db.execute(
        f"DELETE FROM image_files WHERE feed = ? AND name {IN_LIST}", (feed_name, encode_json_list(names))
    )


def delete_files_of_other_feeds(db: Db, feed_names: Collection[str]) -> None:
    db.execute(f"DELETE FROM image_files WHERE feed NOT {IN_LIST}", (encode_json_list(feed_names),))
