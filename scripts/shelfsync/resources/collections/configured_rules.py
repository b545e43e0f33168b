"""Assigns collections from the overrides and rules in the configuration, without a classifier or an LLM."""

from shelfsync.config.collections import CollectionRule, CollectionsConfig
from shelfsync.resources.collections.book import Book, CollectionAssignment
from shelfsync.resources.collections.languages import parse_language_codes


def apply_configured_rules(settings: CollectionsConfig, sku: str, book: Book) -> CollectionAssignment | None:
    """Return the assignment from the override for `sku`, or else from the first rule that matches `book`.

    Return None if the book needs classification, and an empty assignment if it cannot be classified.
    """
    if sku in settings.overrides:
        return CollectionAssignment(list(settings.overrides[sku]), "override")
    for rule_number, rule in enumerate(settings.rules, 1):
        if _is_rule_match(rule, book):
            message = f"rule {rule_number}: {_format_matched_fields(rule, book)}"
            return CollectionAssignment(list(rule.collections), message)
    if not settings.choices:
        return CollectionAssignment([], "no rule fits, and there are no choices for the model")
    if not (book.title or book.description):
        return CollectionAssignment([], "no title or description to go by")
    return None


def _is_rule_match(rule: CollectionRule, book: Book) -> bool:
    """Return whether `book` meets every condition of `rule`. A book without a language meets none on it."""
    book_languages = parse_language_codes(book.language)
    if rule.language and not book_languages & _parse_rule_languages(rule.language):
        return False
    if rule.language_not and (
        not book_languages or book_languages & _parse_rule_languages(rule.language_not)
    ):
        return False
    if not rule.category:
        return True
    return any(_has_prefix(book.category, prefix) for prefix in _ensure_list(rule.category))


def _format_matched_fields(rule: CollectionRule, book: Book) -> str:
    """Return the values of the fields that `rule` tests, such as "language en, category 1121"."""
    matched_fields = []
    if rule.language or rule.language_not:
        matched_fields.append(f"language {book.language}")
    if rule.category:
        matched_fields.append(f"category {book.category}")
    return ", ".join(matched_fields)


def _has_prefix(category: str, prefix: str) -> bool:
    """Return whether `category` starts with `prefix`, ignoring case. `?` matches any character.

    The wildcard is for the German book trade's Warengruppe, whose first digit is the binding.
    """
    category = category.strip().casefold()
    prefix = prefix.casefold()
    return len(category) >= len(prefix) and all(
        expected in ("?", actual) for expected, actual in zip(prefix, category, strict=False)
    )


def _parse_rule_languages(names: str | list[str]) -> frozenset[str]:
    return parse_language_codes(",".join(_ensure_list(names)))


def _ensure_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
