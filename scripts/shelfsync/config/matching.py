"""The matching settings of each supplier, which come from its feeds, `[shop]` and `[offers]`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shelfsync.config.feeds import Feed

SAME_BY_FIELDS = ("barcode", "condition", "title", "author", "vendor", "language", "category")


class MatchSettings(NamedTuple):
    """How one supplier's items are matched to variants."""

    # The entries of `match_by`, in order.
    methods: tuple[str, ...]
    sku_map: str | None
    # Whether the supplier's feeds provide every field of `offers.same_by`.
    is_compared: bool
    # The field that identifies an item in the supplier's files.
    key_field: str
    # False if that key is simply the variant's, so that there is nothing to match or to store.
    is_matched: bool
    # False if only stored matches require matching, so that a new item's key is its SKU where possible.
    is_configured: bool


def build_match_settings(
    feeds: Mapping[str, Feed], shop_key: str, same_by: Sequence[str], *, has_stored_matches: bool = False
) -> MatchSettings:
    """Return the settings of the supplier that has `feeds`. `shop_key` is `shop.match_by`."""
    sku_map = next((feed.sku_map for feed in feeds.values() if feed.sku_map), None)
    methods = next((_list_methods(feed) for feed in feeds.values() if feed.match_by), None)
    methods = methods or (("sku_map", shop_key) if sku_map else (shop_key,))
    is_compared = bool(same_by) and all(_has_field(feeds, field) for field in same_by)
    has_numbers = _has_field(feeds, "sku")
    is_configured = methods != (shop_key,) or (is_compared and (has_numbers or shop_key == "sku"))
    item_key = "sku" if has_numbers else "barcode"
    is_matched = is_configured or (
        has_stored_matches and all(item_key in feed.columns for feed in feeds.values())
    )
    key_field = item_key if is_matched else shop_key
    return MatchSettings(methods, sku_map, is_compared, key_field, is_matched, is_configured)


def validate_same_by(same_by: Sequence[str], shop_key: str) -> None:
    """Raise `ValueError` if `offers.same_by` cannot identify a variant."""
    for field in same_by:
        if field not in SAME_BY_FIELDS:
            raise ValueError(f"offers.same_by has {field!r}: the fields are {', '.join(SAME_BY_FIELDS)}")
    if same_by and not {"barcode", "title"}.intersection(same_by):
        raise ValueError('offers.same_by would merge unrelated items: add "barcode" or "title"')
    if same_by and shop_key == "barcode" and set(same_by) != {"barcode"}:
        raise ValueError(
            'with shop.match_by = "barcode", offers.same_by must be ["barcode"]: '
            "to tell the variants of a barcode apart, set match_by on the feeds instead"
        )


def validate_match_settings(feeds: Mapping[str, Feed], shop_key: str, same_by: Sequence[str]) -> None:
    """Raise `ValueError` if the `feeds` of one supplier cannot be matched as they say."""
    settings = build_match_settings(feeds, shop_key, same_by)
    methods, first_name = settings.methods, next(iter(feeds))
    for name, feed in feeds.items():
        if (_list_methods(feed) or methods) != methods or feed.sku_map not in (None, settings.sku_map):
            raise ValueError(
                f"feeds.{name} has another match_by or sku_map than its supplier's other feeds: "
                "set them on one feed only"
            )
        if settings.is_matched and settings.key_field not in feed.columns:
            raise ValueError(
                f"feeds.{name}.columns.{settings.key_field} is missing: a supplier's feeds are joined by it"
            )
        if settings.is_matched and feed.sku_prefix != feeds[first_name].sku_prefix:
            raise ValueError(
                f"feeds.{name} and feeds.{first_name} are of one supplier: give both one sku_prefix"
            )
    subject = f"feeds.{next((name for name, feed in feeds.items() if feed.match_by), first_name)}"
    if ("sku_map" in methods) != bool(settings.sku_map):
        raise ValueError(f'{subject}: set sku_map to a file and have "sku_map" in match_by, or neither')
    if not settings.is_matched:
        return
    if "sku" in methods and shop_key == "barcode":
        raise ValueError(f'{subject}.match_by has "sku", but shop.match_by says that the shop has no SKUs')
    for field in {"sku", "barcode"}.intersection([*methods, *([shop_key] if shop_key == "barcode" else [])]):
        if not _has_field(feeds, field):
            raise ValueError(f'{subject} is matched by "{field}", so map a {field} column or set match_by')
    if settings.is_compared and settings.key_field == "barcode" and set(same_by) != {"barcode"}:
        raise ValueError(
            f"{subject} needs columns.sku to tell apart the items of one barcode, "
            'as in sku = ["ISBN", "Condition"]'
        )


def _list_methods(feed: Feed) -> tuple[str, ...]:
    return (feed.match_by,) if isinstance(feed.match_by, str) else tuple(dict.fromkeys(feed.match_by or ()))


def _has_field(feeds: Mapping[str, Feed], field: str) -> bool:
    return any(feed.has_field(field) for feed in feeds.values())
