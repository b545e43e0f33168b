"""Recognizes the product changes that a wrong file causes, and defines their thresholds. Pure functions."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from shelfsync.config.settings import GuardsConfig
from shelfsync.core.plurals import format_count
from shelfsync.model.product_content import SkuContent, UpdatePolicy
from shelfsync.model.product_identity import are_titles_dissimilar
from shelfsync.model.thresholds import SMALL_FEED_MIN_COUNT, Threshold, build_small_feed_threshold
from shelfsync.resources.products import content_diff, fields
from shelfsync.resources.products.rules import (
    ANOMALY_CATALOG_REPLACED,
    ANOMALY_FIELDS_CLEARED,
    ANOMALY_REGROUPED,
    ANOMALY_RETAXED,
    ANOMALY_REWRITTEN,
    ANOMALY_RULES_CHANGED,
)

CONTENT_ANOMALIES = (ANOMALY_REWRITTEN, ANOMALY_RETAXED, ANOMALY_FIELDS_CLEARED)

_HTML_TAG_OR_ENTITY = re.compile(r"<[^<>]*>|&#?\w+;")
# Shorter words are common to most texts.
_SIGNIFICANT_WORD = re.compile(r"\w{4,}")


class ContentAnomaly(NamedTuple):
    anomaly_type: str
    # The feed field that has caused it.
    feed_field: str


def are_descriptions_dissimilar(first_html: str, second_html: str) -> bool:
    """Return whether at most half of the shorter description's significant words occur in the longer one."""
    texts = [_HTML_TAG_OR_ENTITY.sub(" ", html).casefold() for html in (first_html, second_html)]
    smaller_set, larger_set = sorted((set(_SIGNIFICANT_WORD.findall(text)) for text in texts), key=len)
    if not smaller_set:
        return are_titles_dissimilar(*texts)
    return len(smaller_set & larger_set) * 2 <= len(smaller_set)


def _are_image_urls_dissimilar(first_url: str, second_url: str) -> bool:
    """Compare the file names, so that another host, directory, format or query is no anomaly."""
    file_names = (url.partition("?")[0].rpartition("/")[2] for url in (first_url, second_url))
    first_stem, second_stem = (name.rpartition(".")[0] or name for name in file_names)
    return first_stem != second_stem and are_titles_dissimilar(first_stem, second_stem)


# By field key, the feed field and the test of whether a new text is unlike the old one.
_GUARDED_FIELDS: dict[str, tuple[str, Callable[[str, str], bool]]] = {
    fields.TITLE.key: ("title", are_titles_dissimilar),
    fields.BARCODE.key: ("barcode", str.__ne__),
    fields.DESCRIPTION.key: ("description", are_descriptions_dissimilar),
    fields.AUTHOR.key: ("author", are_titles_dissimilar),
    fields.VENDOR.key: ("vendor", are_titles_dissimilar),
    fields.CONDITION.key: ("condition", str.__ne__),
    fields.OPTIONS.key: ("title", str.__ne__),
    fields.IMAGES.key: ("image", _are_image_urls_dissimilar),
}


class AnomalyDetector:
    """Classifies the updates of one batch of SKUs, whose last applied contents are `batch_contents`."""

    def __init__(self, batch_contents: Collection[SkuContent]) -> None:
        self._batch_contents = batch_contents
        self._text_counts_by_key: dict[str, Counter[str]] = {}

    def detect_anomaly(self, last_applied: SkuContent, desired: SkuContent) -> ContentAnomaly | None:
        """Return the anomaly that the update from `last_applied` to `desired` may be part of."""
        changed_keys = content_diff.list_changed_keys(last_applied, desired)
        if _replaces_article(last_applied, desired):
            # The title may come from a catalogue, in which the barcode selects it.
            return ContentAnomaly(
                ANOMALY_REWRITTEN, "barcode" if fields.BARCODE.key in changed_keys else "title"
            )
        for key in changed_keys:
            if key in _GUARDED_FIELDS and self._is_rewritten(key, last_applied, desired):
                return ContentAnomaly(ANOMALY_REWRITTEN, _GUARDED_FIELDS[key][0])
        if fields.TAX.key in changed_keys:
            old_memberships = fields.TAX.get_value(last_applied) or {}
            new_memberships = fields.TAX.get_value(desired) or {}
            if any(old_memberships.get(name, value) != value for name, value in new_memberships.items()):
                return ContentAnomaly(ANOMALY_RETAXED, "tax_rate")
        return None

    def _is_rewritten(self, key: str, last_applied: SkuContent, desired: SkuContent) -> bool:
        """Return whether the field gets a text that is unlike its old one, or that another SKU has had."""
        old_text, new_text = _get_compared_text(key, last_applied), _get_compared_text(key, desired)
        if not (old_text and new_text) or old_text == new_text:
            return False
        return new_text in self._count_applied_texts(key) or _GUARDED_FIELDS[key][1](old_text, new_text)

    def is_shared_value(self, key: str, last_applied: SkuContent) -> bool:
        """Return whether other SKUs of the batch have the same value in the field `key`."""
        return self._count_applied_texts(key)[_get_compared_text(key, last_applied)] > 1

    def _count_applied_texts(self, key: str) -> Counter[str]:
        if key not in self._text_counts_by_key:
            self._text_counts_by_key[key] = Counter(
                _get_compared_text(key, item) for item in self._batch_contents
            )
        return self._text_counts_by_key[key]


def _replaces_article(last_applied: SkuContent, desired: SkuContent) -> bool:
    """Return whether the update retires the variant, or overwrites its fields for a new identity."""
    if desired.variant.is_retired != last_applied.variant.is_retired:
        return True
    return any(policy.startswith(UpdatePolicy.REPLACE) for policy in desired.policies.values())


def _get_compared_text(key: str, content: SkuContent) -> str:
    """Return the field's value as text. A title is without its template, and images are the first URL."""
    value = content.get_value(key)
    if not value:
        return ""
    if key == fields.TITLE.key and content.product and key not in content.product.sources:
        return content.variant.identity.title or str(value)
    if key == fields.IMAGES.key:
        return next(iter(fields.IMAGES.get_value(content) or ()))
    return fields.get_field_spec(key).format_value(value)


def build_content_thresholds(limits: GuardsConfig) -> Iterator[Threshold]:
    """Yield the thresholds for updates of existing products."""
    yield Threshold(
        ANOMALY_RULES_CHANGED, "a changed rule, template or column would rewrite existing products"
    )
    subject = "{count:,} of the {total:,} products of feed {feed}"
    rewritten = (
        f"{subject} would get a title, text or image unlike their own: are its rows or columns mixed up?"
    )
    retaxed = f"{subject} would move to another tax collection: check the tax_rate column"
    blanked = "cells that have gone blank would clear the text or images of {count:,} of {total:,} products"
    regrouped = f"{subject} would lose variants to other groups: check the columns of products.group_by"
    for threshold in (
        Threshold(ANOMALY_REGROUPED, regrouped, limits.fewest, limits.rewritten_percent),
        Threshold(ANOMALY_REWRITTEN, rewritten, limits.fewest, limits.rewritten_percent),
        Threshold(ANOMALY_RETAXED, retaxed, limits.fewest, limits.retaxed_percent),
        Threshold(ANOMALY_FIELDS_CLEARED, blanked, limits.fewest, limits.blanked_percent),
    ):
        yield threshold
        yield build_small_feed_threshold(threshold)


def build_replacement_threshold(listed_count: int, removed_count: int) -> Threshold | None:
    """Return the threshold for a feed's creations, or None if no load has replaced its catalogue.

    The feed lists `listed_count` linked SKUs, and one load has removed `removed_count` others. The catalogue
    counts as replaced if both the removed and the new SKUs outnumber the remaining ones.
    """
    if removed_count < SMALL_FEED_MIN_COUNT or removed_count <= listed_count:
        return None
    message = (
        f"feed {{feed}} has lost {format_count(removed_count, 'linked SKU[s]')} at once, and lists "
        f"{{count:,}} new beside {listed_count:,} known: is it another catalogue?"
    )
    return Threshold(ANOMALY_CATALOG_REPLACED, message, listed_count + 1)
