"""Exit codes and exception types. A `ShelfsyncError` message is one line with the cause and the remedy.

Each message is redacted when it is created, so it can be stored and printed.
"""

from shelfsync.core.redaction import redact_secrets

EXIT_FAILED = 1
EXIT_MISCONFIGURED = 2
EXIT_ACTION_REQUIRED = 3


class ShelfsyncError(Exception):
    """Base class of the errors that a command reports without a traceback."""

    exit_code = EXIT_FAILED

    def __init__(self, message: str) -> None:
        super().__init__(redact_secrets(message))


class ConfigError(ShelfsyncError):
    """The configuration, the environment or a command-line option is invalid."""

    exit_code = EXIT_MISCONFIGURED


class TransientError(ShelfsyncError):
    """A retry may succeed. `retry_after` is the delay in seconds that the server requested, or 0."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class FetchTimeoutError(ShelfsyncError):
    """A fetch exceeded `fetch_minutes`, so no further request may be made."""


class CodedMessage(str):
    """A message that includes an item's values, with a `code` that is the same for all such items.

    The code is stored with a pending change, and reports group by it. A constant message needs none.
    """

    code: str

    def __new__(cls, text: str, code: str) -> "CodedMessage":
        message = super().__new__(cls, redact_secrets(text))
        message.code = code
        return message


class ItemError(Exception):
    """A fault in one item's data. Unlike `str(error)`, `message` carries any `code`."""

    def __init__(self, message: str, *, code: str | None = None) -> None:
        code = code or getattr(message, "code", None)
        self.message = CodedMessage(message, code) if code else redact_secrets(message)
        super().__init__(self.message)


class FeedConflictError(ItemError):
    """Feed rows contradict each other, which invalidates the whole item and not just one value."""


class InvalidFeedError(ShelfsyncError):
    """A feed file failed validation. The rows from the previous load remain in use."""

    exit_code = EXIT_ACTION_REQUIRED


class ParseError(ItemError, ValueError):
    """A single value is invalid. Callers skip that value or its SKU, and the run continues."""
