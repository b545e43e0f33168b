"""The metadata of the snapshot, which is the last export of the whole shop."""

from collections.abc import Iterable
from itertools import chain
from typing import Protocol

import msgspec

from shelfsync.config.settings import Config
from shelfsync.db.sql import Db
from shelfsync.store import meta
from shelfsync.store.context import RunContext

SNAPSHOT_KEY = "link"
SNAPSHOT_LOCK_NAME = "link_products"
SNAPSHOT_LOCK_TIMEOUT_SECONDS = 240


class Snapshot(msgspec.Struct):
    """The value of `SNAPSHOT_KEY` in `meta`. Each `name` is the key in the stored JSON."""

    read_at: str
    match_by: str
    # Has every name by which the settings or a feed can refer to a location.
    location_ids_by_name: dict[str, str] = msgspec.field(default_factory=dict, name="location_ids")
    location_names_by_id: dict[str, str] = msgspec.field(default_factory=dict, name="names")
    # The start of the outage that this export ended, if any.
    outage_started_at: str | None = msgspec.field(default=None, name="unseen_since")
    in_stock_without_feed_count: int | None = msgspec.field(default=None, name="uncarried")
    is_stale: bool = msgspec.field(default=False, name="is_outdated")
    # Whether this is the first export of a database that replaces a lost one.
    is_database_lost: bool = False

    def get_location_ids_by_feed(self, config: Config) -> dict[str, list[str]]:
        """Return the locations that the settings of each stock feed name."""
        return {
            feed_name: [self.location_ids_by_name[name] for name in feed.list_location_names()]
            for feed_name, feed in config.get_feeds_with_field("quantity").items()
        }

    def get_own_location_ids(self, config: Config) -> set[str]:
        """Return the locations that `shop.own_locations` names, and that no feed's settings name."""
        own_location_ids = set(self.list_location_ids(config.shop.list_own_location_names()))
        return own_location_ids.difference(*self.get_location_ids_by_feed(config).values())

    def get_default_location_ids(self, config: Config) -> list[str]:
        """Return the one location for a new variant without stock, or none if there is no stock feed."""
        location_ids_by_feed = self.get_location_ids_by_feed(config)
        if not location_ids_by_feed:
            return []
        return [*chain(*location_ids_by_feed.values()), *self.location_names_by_id][:1]

    def list_location_ids(self, location_names: Iterable[str]) -> list[str]:
        """Return the distinct ids for `location_names`, in order. Unknown names are skipped."""
        ids_by_name = self.location_ids_by_name
        return list(dict.fromkeys(ids_by_name[name] for name in location_names if name in ids_by_name))


class SnapshotProvider(Protocol):
    """Returns a valid snapshot, exporting the shop if necessary.

    A command passes `ensure_current_snapshot` to a resource that knows only midway whether it needs one.
    """

    def __call__(self, run: RunContext, *, should_refresh_after_outage: bool = False) -> Snapshot: ...


def get_last_snapshot(db: Db) -> Snapshot | None:
    """Return the snapshot, valid or not. It is None before the first export and after a restore."""
    stored_value = meta.get_value(db, SNAPSHOT_KEY)
    return None if stored_value is None else msgspec.convert(stored_value, Snapshot)


def require_snapshot(db: Db) -> Snapshot:
    """Return the snapshot, for which the command must have called `ensure_current_snapshot`."""
    snapshot = get_last_snapshot(db)
    assert snapshot is not None, "ensure_current_snapshot was not called"
    return snapshot


def get_valid_snapshot(db: Db, config: Config) -> Snapshot | None:
    """Return the snapshot, unless it is stale, or lacks the `match_by` or a location of `config`."""
    snapshot = get_last_snapshot(db)
    if snapshot is None or snapshot.is_stale or snapshot.match_by != config.shop.match_by:
        return None
    stock_feeds = config.get_feeds_with_field("quantity").values()
    if stock_feeds and not snapshot.location_ids_by_name:
        return None
    required_names = {name for feed in stock_feeds for name in feed.list_location_names()}
    return snapshot if required_names <= snapshot.location_ids_by_name.keys() else None


def save_snapshot(db: Db, snapshot: Snapshot) -> None:
    meta.set_value(db, SNAPSHOT_KEY, snapshot)


def invalidate_snapshot(db: Db) -> None:
    """Make the next step that needs a snapshot export the shop again."""
    if snapshot := get_last_snapshot(db):
        save_snapshot(db, msgspec.structs.replace(snapshot, is_stale=True))


def is_snapshot_stale(db: Db) -> bool:
    """Return whether the snapshot was invalidated since its export."""
    snapshot = get_last_snapshot(db)
    return snapshot is not None and snapshot.is_stale
