"""Groups unsent items by the code of their reason, for reports that show one line for each reason."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from shelfsync.model.changes import Reason

MAX_EXAMPLE_SKUS = 3
# Each of these reasons has several causes, so it does not identify a group.
_BROAD_REASONS = (Reason.PARSE_ERROR, Reason.API_ERROR, Reason.REJECTED)


class ReasonItem(NamedTuple):
    """An item to group. Without a `code`, it is grouped only with items that have an equal `message`."""

    # What happened to the item, such as "price set aside".
    category: str
    sku: str
    message: str
    code: str | None = None


@dataclass
class ReasonGroup:
    """The items that have the same category and code."""

    category: str
    # The text that their messages have in common, with "…" in place of the part that differs.
    message: str
    item_count: int = 0
    example_skus: list[str] = field(default_factory=list)


def get_group_code(message_code: str | None, reason: str | None, blocked_by: str | None = None) -> str | None:
    """Return the most specific code of a pending change with these attributes, or None if it has none."""
    if reason in _BROAD_REASONS:
        return message_code
    return message_code or reason or blocked_by


def group_by_reason(items: Iterable[ReasonItem]) -> list[ReasonGroup]:
    """Return the groups of `items`, largest first."""
    groups_by_key: dict[tuple[str, str], ReasonGroup] = {}
    messages_by_key: dict[tuple[str, str], list[str]] = {}
    for category, sku, message, code in items:
        key = (category, code or message)
        group = groups_by_key.get(key)
        if group is None:
            group = groups_by_key[key] = ReasonGroup(category, message)
        elif message != group.message:
            messages_by_key.setdefault(key, [group.message]).append(message)
        group.item_count += 1
        if len(group.example_skus) < MAX_EXAMPLE_SKUS and sku not in group.example_skus:
            group.example_skus.append(sku)
    for key, messages in messages_by_key.items():
        groups_by_key[key].message = _merge_messages(messages)
    return sorted(groups_by_key.values(), key=lambda group: -group.item_count)


def _merge_messages(messages: list[str]) -> str:
    """Return the leading and trailing words that all `messages` share, with "…" between them."""
    word_lists = [message.split(" ") for message in dict.fromkeys(messages)]
    leading_words = _get_common_prefix(word_lists)
    trailing_words = _get_common_prefix([words[len(leading_words) :][::-1] for words in word_lists])[::-1]
    if not (leading_words or trailing_words):
        return f"{messages[0]}, or similar"
    return " ".join([*leading_words, "…", *trailing_words])


def _get_common_prefix(word_lists: list[list[str]]) -> list[str]:
    prefix = []
    # The prefix of all lists is that of the first and the last in sort order.
    for first_word, last_word in zip(min(word_lists), max(word_lists), strict=False):
        if first_word != last_word:
            break
        prefix.append(first_word)
    return prefix
