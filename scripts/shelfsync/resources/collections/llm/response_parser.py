"""Parses and validates the LLM's response. A server may ignore the schema, so every part is checked."""

import re
from typing import NamedTuple

import msgspec

from shelfsync.config.collections import NO_MATCH
from shelfsync.core.plurals import format_count
from shelfsync.resources.collections.llm.prompt import SystemPrompt

# A server that does not enforce the schema may add the model's reasoning and a Markdown code fence.
# One of the two groups captures the JSON.
_WRAPPED_JSON_PATTERN = re.compile(r"(?:<think>.*?</think>\s*)?(?:```(?:json)?(.*)```|(.*))", re.DOTALL)
_MAX_QUOTE_LENGTH = 80


class ClassificationFailure(NamedTuple):
    """The reason why a book has no answer."""

    reason: str


class _BookAnswer(msgspec.Struct):
    id: int
    collections: list[str]


class _LlmResponse(msgspec.Struct):
    books: list[_BookAnswer]


def parse_llm_response(
    text: str, book_count: int, prompt: SystemPrompt, max_per_book: int
) -> list[list[str] | ClassificationFailure]:
    """Return the configured choices, or a failure, for each of the request's books, in order.

    `NO_MATCH` is returned as an empty list.
    """
    json_text = _WRAPPED_JSON_PATTERN.sub(r"\1\2", text.strip(), count=1)
    try:
        answers = msgspec.json.decode(json_text, type=_LlmResponse).books
    except (msgspec.DecodeError, RecursionError):
        reason = f"the response is not JSON in the requested schema: {text[:_MAX_QUOTE_LENGTH]!r}"
        return [ClassificationFailure(reason)] * book_count
    answers.sort(key=lambda answer: answer.id)
    # With wrong ids, the answers may be shifted by one book, so all of them are discarded.
    if [answer.id for answer in answers] != list(range(1, book_count + 1)):
        return [ClassificationFailure("the response omits, repeats or adds a book")] * book_count
    return [_resolve_labels(answer.collections, prompt, max_per_book) for answer in answers]


def _resolve_labels(
    labels: list[str], prompt: SystemPrompt, max_per_book: int
) -> list[str] | ClassificationFailure:
    """Return the configured choices for one book's `labels`, or a failure if the labels are invalid."""
    labels = list(dict.fromkeys(labels))
    if labels == [NO_MATCH]:
        return []
    if NO_MATCH in labels:
        return ClassificationFailure(f"the answer has both a collection and {NO_MATCH}")
    for label in labels:
        if label not in prompt.choices_by_label:
            return ClassificationFailure(f"{label[:_MAX_QUOTE_LENGTH]!r} is not in collections.choices")
    if not 1 <= len(labels) <= max_per_book:
        return ClassificationFailure(
            f"the answer has {format_count(len(labels), 'collection[s]')}, "
            f"expected 1 to {max_per_book} (collections.max_per_book)"
        )
    return [prompt.choices_by_label[label] for label in labels]
