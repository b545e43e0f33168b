"""A fake of OpenAI's chat completions API, so that classification can be tried without an API key.

It counts the words that a book shares with each collection's title and description. Its responses have
`MODEL_NAME` as their model, so that they are not mistaken for those of a language model.
"""

import json
import re
from typing import Any

from shelfsync.config.collections import NO_MATCH
from shelfsync.resources.collections.llm.prompt import CHOICES_HEADING

MODEL_NAME = "keyword-stand-in"

_CHOICE_PATTERN = re.compile(r'^"([^"]+)"(.*)$', re.MULTILINE)
_WORD_PATTERN = re.compile(r"\w{4,}")
_STOP_WORD_PATTERN = re.compile(
    r"about|book|books|from|that|with|auch|buch|bücher|eine[mnrs]?|nicht|oder|sowie|über"
)


def build_chat_completion(request: dict[str, Any]) -> dict[str, Any]:
    """Return the response to a chat completions request: a refusal, unless shelfsync built it."""
    try:
        message = {"content": json.dumps({"books": _classify_books(request)}), "refusal": None}
    except (LookupError, TypeError, ValueError, AttributeError):
        message = {
            "content": None,
            "refusal": "This keyword stand-in only accepts shelfsync's classification requests.",
        }
    return {
        "id": MODEL_NAME,
        "object": "chat.completion",
        "created": 0,
        "model": MODEL_NAME,
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    }


def _classify_books(request: dict[str, Any]) -> list[dict[str, Any]]:
    system_prompt, books_jsonl = (message["content"] for message in request["messages"])
    choices_text = system_prompt.rsplit(f"\n{CHOICES_HEADING}\n", 1)[1]
    keywords_by_title = {
        title: _extract_keywords(f"{title} {description}")
        for title, description in _CHOICE_PATTERN.findall(choices_text)
    }
    books = [json.loads(line) for line in books_jsonl.split("\n")]
    return [
        {"id": book.pop("id"), "collections": [_select_collection(book, keywords_by_title)]} for book in books
    ]


def _select_collection(book: dict[str, str], keywords_by_title: dict[str, set[str]]) -> str:
    # Match substrings, because German has compound words: "Krimi" is in "Kriminalroman".
    text = " ".join(book.values()).casefold()
    match_counts = {title: sum(word in text for word in words) for title, words in keywords_by_title.items()}
    best_title = max(match_counts, key=match_counts.__getitem__)
    return best_title if match_counts[best_title] else NO_MATCH


def _extract_keywords(text: str) -> set[str]:
    return {word for word in _WORD_PATTERN.findall(text.casefold()) if not _STOP_WORD_PATTERN.fullmatch(word)}
