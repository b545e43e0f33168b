"""Token usage of LLM requests."""

from typing import NamedTuple

from shelfsync.core.plurals import format_count


class TokenUsage(NamedTuple):
    """Request and token counts, as reported by the server."""

    request_count: int = 0
    input_tokens: int = 0
    # A subset of `input_tokens`.
    cached_tokens: int = 0
    output_tokens: int = 0

    def add_usage(self, other: "TokenUsage") -> "TokenUsage":
        """Return the field-wise sum of this usage and `other`."""
        return TokenUsage(*map(sum, zip(self, other, strict=True)))

    def __str__(self) -> str:
        return (
            f"{format_count(self.request_count, 'request[s]')}, "
            f"{format_count(self.input_tokens, 'input token[s]')} ({self.cached_tokens:,} cached), "
            f"{format_count(self.output_tokens, 'output token[s]')}"
        )
