"""The tables `reservations` and `feed_quantity_history`. The caller holds the transaction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.inventory import FeedReading, InventoryLevel, Reservation, SkuInventory, StockSource
from shelfsync.store import inventory_levels


class InventoryBatch:
    """Loads the `SkuInventory` of some SKUs, and saves what has changed in them."""

    def __init__(self, db: Db, skus: Collection[str]) -> None:
        self._db = db
        self._inventories: dict[str, SkuInventory] = {}
        self._stored_levels = inventory_levels.get_levels_by_sku(db, skus)
        self._stored_reservations: dict[str, list[Reservation]] = defaultdict(list)
        for reservation in list_reservations(db, skus):
            self._stored_reservations[reservation.sku].append(reservation)
        self._stored_readings = _get_readings_by_sku(db, self._stored_reservations)

    @property
    def reserved_skus(self) -> Collection[str]:
        """The SKUs that had a reservation when the batch was loaded."""
        return self._stored_reservations.keys()

    def get_inventory(self, sku: str) -> SkuInventory:
        """Return the inventory of `sku`, which the caller may modify."""
        inventory = self._inventories.get(sku)
        if inventory is None:
            levels = {level.location_id: level for level in self._stored_levels.get(sku, ())}
            inventory = self._inventories[sku] = SkuInventory(sku, levels)
            if sku in self._stored_reservations:
                inventory.reservations += self._stored_reservations[sku]
                for source, readings in self._stored_readings[sku].items():
                    inventory.readings[source] = list(readings)
        return inventory

    def save_changes(self) -> None:
        """Store the modified levels and reservations, and the new readings. Call it once."""
        changed_levels: list[InventoryLevel] = []
        for sku, inventory in self._inventories.items():
            stored_levels = self._stored_levels.get(sku, ())
            changed_levels += [level for level in inventory.levels.values() if level not in stored_levels]
            if inventory.reservations or sku in self._stored_reservations:
                self._save_reservations(inventory)
        inventory_levels.save_levels(self._db, changed_levels)

    def _save_reservations(self, inventory: SkuInventory) -> None:
        db, sku = self._db, inventory.sku
        if inventory.reservations != self._stored_reservations.get(sku):
            db.execute("DELETE FROM reservations WHERE sku = ?", (sku,))
            sql.insert_structs(db, Reservation, "reservations", inventory.reservations)
            db.executemany(
                "UPDATE order_lines SET feed = ?, item = ? WHERE id = ? AND feed = ''",
                [(*reservation.source, reservation.order_line_id) for reservation in inventory.reservations],
            )
        if not inventory.reservations:
            # Nothing is recorded for a SKU without reservations, so this history would have a gap.
            db.execute("DELETE FROM feed_quantity_history WHERE sku = ?", (sku,))
            return
        for source, readings in inventory.readings.items():
            new_readings = readings[len(self._stored_readings[sku].get(source, ())) :]
            db.executemany(
                """INSERT INTO feed_quantity_history (sku, feed, item, quantity, load_id, loaded_at)
                   VALUES (?, ?, ?, ?, ?, ?)""",
                [(sku, *source, new.quantity, new.load_id, new.loaded_at) for new in new_readings],
            )


def _get_readings_by_sku(db: Db, skus: Collection[str]) -> Mapping[str, dict[StockSource, list[FeedReading]]]:
    readings_by_sku: dict[str, dict[StockSource, list[FeedReading]]] = defaultdict(dict)
    query = f"""SELECT sku, feed, item, quantity, load_id, loaded_at FROM feed_quantity_history
                WHERE sku {IN_LIST} ORDER BY rowid"""
    for sku, feed_name, item, *columns in sql.fetch_rows(db, query, encode_json_list(skus)) if skus else ():
        readings_by_sku[sku].setdefault((feed_name, item), []).append(FeedReading(*columns))
    return readings_by_sku


def list_reservations(db: Db, skus: Collection[str]) -> list[Reservation]:
    """Return the reservations of `skus`, released or not, in the order of their creation."""
    condition = f"sku {IN_LIST} ORDER BY id"
    return sql.select_structs(db, Reservation, "reservations", condition, encode_json_list(skus))


def list_reserved_skus(db: Db) -> list[str]:
    return sql.fetch_column(db, "SELECT DISTINCT sku FROM reservations")


def list_skus_fulfilled_between(db: Db, feed_name: str, start_time: str, end_time: str) -> list[str]:
    """Return the SKUs with a reservation fulfilled in that period, that counts against `feed_name`."""
    query = """SELECT DISTINCT sku FROM reservations
               WHERE fulfilled_at BETWEEN ? AND ? AND feed IN (?, '')"""
    return sql.fetch_column(db, query, start_time, end_time, feed_name)


def delete_reservations(db: Db, reservation_ids: Collection[int]) -> int:
    """Delete the reservations, and the history of each SKU that has none left. Return their number."""
    query = f"DELETE FROM reservations WHERE id {IN_LIST} RETURNING sku"
    skus = sql.fetch_column(db, query, encode_json_list(reservation_ids))
    db.execute(
        f"""DELETE FROM feed_quantity_history AS history
            WHERE sku {IN_LIST} AND NOT EXISTS (SELECT 1 FROM reservations WHERE sku = history.sku)""",
        (encode_json_list(skus),),
    )
    return len(skus)


def release_for_current_file(db: Db, reservation_ids: Collection[int]) -> None:
    """Set `released_for_file_at`. For an unknown supplier, that is the oldest of the current files."""
    query = f"""UPDATE reservations SET released_for_file_at = (
            SELECT coalesce(min(first_seen_at), '') FROM feed_files
            WHERE (feed, load) IN (SELECT feed, max(load) FROM feed_files GROUP BY feed)
                AND reservations.feed IN (feed_files.feed, ''))
        WHERE id {IN_LIST}"""
    db.execute(query, (encode_json_list(reservation_ids),))


def set_reviewed_at(db: Db, reservation_ids: Collection[int], reviewed_at: str) -> None:
    query = f"UPDATE reservations SET reviewed_at = ? WHERE id {IN_LIST}"
    db.execute(query, (reviewed_at, encode_json_list(reservation_ids)))


def move_reservations(db: Db, moves: Iterable[tuple[str, str, str]]) -> None:
    """Change the location of reservations. Each move is a SKU, its old location id and its new one."""
    db.executemany("UPDATE reservations SET location_id = ?3 WHERE sku = ?1 AND location_id = ?2", moves)


def rename_skus(db: Db, new_skus_by_old_sku: Mapping[str, str]) -> None:
    """Move reservations, order lines and history to new SKUs. Two SKUs may be swapped."""
    renames_json = sql.encode_json(new_skus_by_old_sku)
    for table in ("reservations", "order_lines", "feed_quantity_history"):
        db.execute(
            f"UPDATE {table} SET sku = renames.value FROM json_each(?) AS renames WHERE sku = renames.key",
            (renames_json,),
        )


def delete_superseded_readings(db: Db) -> int:
    """Delete and count the readings superseded two days before their SKU's oldest reservation."""
    query = """DELETE FROM feed_quantity_history AS history WHERE EXISTS (
        SELECT 1 FROM feed_quantity_history AS later
        WHERE later.sku = history.sku AND later.feed = history.feed AND later.item = history.item
            AND later.rowid > history.rowid
            AND later.loaded_at < (SELECT datetime(min(created_at), '-2 days') FROM reservations
                                   WHERE sku = history.sku))"""
    return db.execute(query).rowcount


def copy_reservations(
    db: Db, old_source: tuple[str, str, str], new_source: tuple[str, str], left_at: str
) -> None:
    """Reserve for an item's new variant what its old one has reserved, with the history before `left_at`.

    `old_source` is a SKU, a feed and an article number, and `new_source` a SKU and an article number. The
    copies name no order line, because the order stays with the old variant.
    """
    parameters = (*old_source, *new_source, left_at)
    db.execute(
        """INSERT INTO reservations (sku, feed, item, location_id, quantity, created_at, fulfilled_at)
           SELECT ?4, ?2, ?5, location_id, quantity, created_at, coalesce(fulfilled_at, ?6)
           FROM reservations AS old WHERE sku = ?1 AND feed IN (?2, '') AND item IN (?3, '') AND NOT EXISTS (
               SELECT 1 FROM reservations
               WHERE sku = ?4 AND feed = ?2 AND item = ?5 AND created_at = old.created_at)""",
        parameters,
    )
    db.execute(
        """INSERT INTO feed_quantity_history (sku, feed, item, quantity, load_id, loaded_at)
           SELECT ?4, ?2, ?5, quantity, load_id, loaded_at FROM feed_quantity_history
           WHERE sku = ?1 AND feed = ?2 AND item = iif(?5 = '', '', ?3) AND loaded_at < ?6
               AND EXISTS (SELECT 1 FROM reservations WHERE sku = ?4)
               AND NOT EXISTS (SELECT 1 FROM feed_quantity_history WHERE sku = ?4 AND feed = ?2 AND item = ?5)
           ORDER BY rowid""",
        parameters,
    )
