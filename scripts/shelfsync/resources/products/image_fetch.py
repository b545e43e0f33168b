"""Copies the image files that the feeds' rows name into the archive, and indexes them by name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import ConfigError, ParseError, ShelfsyncError
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.core.parsing.cells import quote_truncated
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.feeds.archive import escape_file_name
from shelfsync.feeds.fetch import enforce_fetch_timeout
from shelfsync.feeds.image_archive import ImageArchive, compute_image_reference
from shelfsync.feeds.image_sources import ImageSource, open_image_source
from shelfsync.feeds.runner import log_feed_errors
from shelfsync.feeds.sources.address import resolve_source
from shelfsync.feeds.sources.base import escape_surrogates
from shelfsync.offers.listing import ListingBatch
from shelfsync.offers.view import SKU_BATCH_SIZE, CatalogView, FeedView, open_feed_views
from shelfsync.resources.products.image_names import (
    FileNameMatcher,
    is_url,
    normalize_file_name,
    split_image_cell,
)
from shelfsync.store import cursors, image_files
from shelfsync.store.context import RunContext
from shelfsync.store.cursors import Cursor
from shelfsync.store.image_files import ImageFile
from shelfsync.store.invalidation import Event, emit_event

FILES_PER_TRANSACTION = 100


def fetch_image_files(run: RunContext) -> None:
    """Fetch the new and changed images of each loaded feed. Log a failure, and continue with the next."""
    views = open_feed_views(run.db, run.config)
    for feed_name, view in views.items():
        feed = view.config
        if feed.images is None:
            continue
        source_feed = feed.derive_feed(
            feed.images.source,
            feed.images,
            settle_seconds=feed.settle_seconds,
            fetch_minutes=feed.fetch_minutes,
            max_download_mb=feed.max_download_mb,
        )
        download_directory = run.home.state_directory / "image_downloads" / escape_file_name(feed_name)
        with log_feed_errors(run, feed_name):
            try:
                source = resolve_source(run.home, source_feed, run.config.shop.timeout_seconds)
                with enforce_fetch_timeout(feed), open_image_source(source, download_directory) as images:
                    _ImageIndexer(run, views, view, images).update_index()
            except (ShelfsyncError, OSError) as error:
                error_type = ConfigError if isinstance(error, ConfigError) else ShelfsyncError
                raise error_type(f"its images were not fetched: {escape_surrogates(str(error))}.") from None


class _ImageIndexer:
    """Updates one feed's rows of `image_files`. A file that has left the source keeps its row."""

    def __init__(
        self, run: RunContext, views: Mapping[str, FeedView], view: FeedView, source: ImageSource
    ) -> None:
        self._run = run
        self._db = run.db
        self._views = views
        self._view = view
        self._source = source
        self._archive = ImageArchive(run.home.state_directory)
        self._files_by_name = image_files.get_files_by_name(run.db, view.name)

    def update_index(self) -> None:
        """Check the changed rows or, if the listing or the settings have changed, all rows."""
        db, view = self._db, self._view
        views = [view, *view.enriched_views] if isinstance(view, CatalogView) else [view]
        lost_names = self._list_lost_names()
        listing = escape_surrogates("\n".join(map(" ".join, sorted(self._source.versions_by_path.items()))))
        fingerprint = compute_fingerprint([listing, lost_names, [item.mapping_fingerprint for item in views]])
        cursor_name = f"image_files {view.name}"
        old_cursor = cursors.get_cursor(db, cursor_name) or Cursor()
        new_cursor = Cursor(fingerprint, {item.name: item.load_id for item in views})
        is_full_scan = old_cursor.settings != fingerprint or not self._files_by_name
        if old_cursor == new_cursor and not is_full_scan:
            return

        load_ids = {} if is_full_scan else old_cursor.positions
        skus = {sku for item in views for sku in item.iter_skus_changed_since(load_ids.get(item.name, 0))}
        skus_by_name = self._collect_names(sorted(skus))
        self._fetch_changed_files(skus_by_name, set(lost_names))
        unused_names = self._files_by_name.keys() - skus_by_name.keys() if is_full_scan else set()
        self._start_retention(unused_names)
        with open_transaction(db):
            image_files.delete_files(db, view.name, unused_names)
            cursors.save_cursor(db, cursor_name, new_cursor)

    def _list_lost_names(self) -> list[str]:
        """Return the indexed names whose file is not in the archive, as after a restore."""
        if self._run.home.is_dry_run:
            return []
        references = {None, *self._archive.list_references()}
        return sorted(name for name, file in self._files_by_name.items() if file.reference not in references)

    def _collect_names(self, skus: list[str]) -> dict[str, list[str]]:
        """Return the SKUs among `skus` whose rows have each normalized file name."""
        skus_by_name = defaultdict(list)
        for batch_skus in iter_batches(skus, SKU_BATCH_SIZE):
            rows_by_sku = ListingBatch(self._views, batch_skus, None).get_rows_by_sku(self._view.name)
            for sku, rows in rows_by_sku.items():
                for row in rows:
                    for entry in split_image_cell(row.get_text("image") or ""):
                        if not is_url(entry):
                            skus_by_name[normalize_file_name(entry)].append(sku)
        return skus_by_name

    def _fetch_changed_files(self, skus_by_name: dict[str, list[str]], lost_names: set[str]) -> None:
        matcher = FileNameMatcher(self._source.versions_by_path)
        changed_files, missing_names = [], []
        for name in skus_by_name:
            old_file, path = self._files_by_name.get(name), matcher.find_path(name)
            if path is None:
                missing_names += [] if old_file else [name]
                continue
            version = compute_fingerprint([escape_surrogates(path), self._source.versions_by_path[path]])
            if old_file is None or old_file.version != version or name in lost_names:
                old_reference = old_file.reference if old_file else None
                changed_files.append((path, ImageFile(self._view.name, name, version, old_reference)))
        for batch in iter_batches(changed_files, FILES_PER_TRANSACTION):
            files = [self._fetch_file(path, file, skus_by_name[file.name][0]) for path, file in batch]
            names = [
                new.name for new, (_, old) in zip(files, batch, strict=True) if new.reference != old.reference
            ]
            self._start_retention(names)
            with open_transaction(self._db):
                image_files.save_files(self._db, files)
                changed_skus = {sku for name in names for sku in skus_by_name[name]}
                emit_event(self._db, Event.IMAGE_FILE_CHANGED, changed_skus)
        if missing_names:
            self._run.log.warning(
                f"Feed {self._view.name}: {format_count(len(missing_names), 'image name[s] [has|have]')} no "
                f"unique match at images.source, such as {quote_truncated(missing_names[0])}."
            )

    def _fetch_file(self, path: str, file: ImageFile, sku: str) -> ImageFile:
        """Archive the file at `path`, and return `file` with its reference. A failure keeps the old one."""
        content = None
        try:
            content = self._source.read_file(path)
            reference = compute_image_reference(content)
        except ParseError as error:
            self._run.log.warning(f"The image {quote_truncated(file.name)} is not used: {error}.", sku)
            # Without a version, an unreadable file is tried again in the next full scan.
            return replace(file, version="") if content is None else file
        if not self._run.home.is_dry_run:
            self._archive.save_image(reference, content)
        return replace(file, reference=reference)

    def _start_retention(self, names: Iterable[str]) -> None:
        files = filter(None, map(self._files_by_name.get, names))
        self._archive.start_retention(file.reference for file in files if file.reference)
