"""Resolves the image file names in a listing through the index that `image_fetch.py` maintains."""

from shelfsync.config.settings import Config
from shelfsync.db.sql import Db
from shelfsync.offers.listing import Listing
from shelfsync.resources.products.image_names import normalize_file_name
from shelfsync.resources.products.row_reader import ImageLookup
from shelfsync.store import image_files


def build_image_lookup(db: Db, config: Config, listing: Listing) -> ImageLookup | None:
    """Return the lookup for the feed that provides the listing's images, or None if it has no `images`."""
    rows_by_feed = listing.get_rows_by_feed("image")
    feed_name = next(
        (name for name, rows in rows_by_feed.items() if any(row.get_text("image") for row in rows)), None
    )
    if feed_name is None or config.feeds[feed_name].images is None:
        return None
    return lambda name: image_files.get_reference(db, feed_name, normalize_file_name(name))
