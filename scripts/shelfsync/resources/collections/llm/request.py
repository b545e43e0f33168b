"""Resolves the LLM endpoint, and builds the body of a chat-completions request."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from shelfsync.config.collections import CollectionsConfig
from shelfsync.core.errors import ConfigError
from shelfsync.core.home import Home
from shelfsync.resources.collections.book import Book
from shelfsync.resources.collections.llm.prompt import (
    SystemPrompt,
    build_response_schema,
    format_books_as_json_lines,
)

DEFAULT_BASE_URL = "https://api.openai.com/v1"
_MIN_GPT_VERSION_WITH_CACHE_BREAKPOINTS = (5, 6)


class LlmEndpoint(NamedTuple):
    """The address and API key of a chat-completions server."""

    base_url: str
    api_key: str

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    @property
    def is_openai(self) -> bool:
        return f".{self.host}".endswith(".api.openai.com")


def resolve_llm_endpoint(settings: CollectionsConfig, home: Home) -> LlmEndpoint | None:
    """Return the configured endpoint, or None if OPENAI_API_KEY is not set.

    `settings.base_url` takes precedence over OPENAI_BASE_URL. Raise `ConfigError` for a malformed key or URL.
    """
    api_key = home.get_secret("OPENAI_API_KEY")
    if not api_key:
        return None
    if not (api_key.isascii() and api_key.isprintable()):
        raise ConfigError("OPENAI_API_KEY contains a non-ASCII or control character. Copy the key again.")
    base_url = settings.base_url or home.get_secret("OPENAI_BASE_URL") or DEFAULT_BASE_URL
    if not _is_http_url(base_url):
        setting_name = "collections.base_url" if settings.base_url else "OPENAI_BASE_URL"
        raise ConfigError(f"{setting_name} is not an HTTP URL. Use the form http://127.0.0.1:8080/v1.")
    return LlmEndpoint(base_url, api_key)


def build_request_body(
    settings: CollectionsConfig, endpoint: LlmEndpoint, prompt: SystemPrompt, books: Sequence[Book]
) -> dict[str, Any]:
    """Return the request that classifies `books`. Prompt-caching fields are sent to OpenAI only."""
    system_message: dict[str, Any] = {"role": "system", "content": prompt.text}
    user_message = {"role": "user", "content": format_books_as_json_lines(books, settings.blurb_characters)}
    schema = build_response_schema(prompt, settings.max_per_book, len(books))
    body: dict[str, Any] = {
        "model": settings.model,
        "messages": [system_message, user_message],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "filed_books", "strict": True, "schema": schema},
        },
    }
    if settings.max_reply_tokens:
        # OpenAI's reasoning models reject `max_tokens`, and Ollama supports only that name.
        body["max_completion_tokens" if endpoint.is_openai else "max_tokens"] = settings.max_reply_tokens
    if settings.reasoning_effort:
        body["reasoning_effort"] = settings.reasoning_effort
    if settings.flex:
        body["service_tier"] = "flex"
    if endpoint.is_openai:
        body["prompt_cache_key"] = f"shelfsync-{hashlib.sha256(prompt.text.encode()).hexdigest()[:16]}"
        if _parse_gpt_version(settings.model) >= _MIN_GPT_VERSION_WITH_CACHE_BREAKPOINTS:
            # By default these models cache the books too, which costs extra and never gets a cache hit.
            explicit_mode = {"mode": "explicit"}
            system_message["content"] = [
                {"type": "text", "text": prompt.text, "prompt_cache_breakpoint": explicit_mode}
            ]
            body["prompt_cache_options"] = explicit_mode
    return body


def _parse_gpt_version(model_name: str) -> tuple[int, int]:
    """Return the major and minor version in a name such as "gpt-5.4-mini", or (0, 0) for other models."""
    match = re.search(r"gpt-(\d+)(?:\.(\d+))?", model_name)
    return (int(match[1]), int(match[2] or 0)) if match else (0, 0)


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        # Reading `port` raises ValueError if the port is malformed.
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
