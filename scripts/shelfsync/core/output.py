"""The boundary to the terminal, to cron's mail and to pipes: no control character passes unescaped."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

import click

# C0 and C1 controls other than a tab or a line ending, line separators, the controls that reverse the
# direction of text, and lone surrogates, which cannot be encoded.
_CONTROL_CHARACTER = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff](?<!\r(?=\n))"
)


def escape_control_characters(text: str) -> str:
    r"""Return `text` with each control character as an escape such as `\u001b`, which is also valid JSON."""
    return _CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


class _EscapingStream:
    """A text stream that escapes what is written to it."""

    def __init__(self, stream: TextIO) -> None:
        self.raw_stream = stream

    def write(self, text: str) -> int:
        self.raw_stream.write(escape_control_characters(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        # With access to the buffer, click would write to it directly.
        if name == "buffer":
            raise AttributeError(name)
        return getattr(self.raw_stream, name)


@contextmanager
def escape_standard_streams() -> Iterator[None]:
    """Escape control characters in all that the block writes to `sys.stdout` and `sys.stderr`."""
    stdout, stderr = (
        cast(TextIO, _EscapingStream(get_raw_stream(stream))) for stream in (sys.stdout, sys.stderr)
    )
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield


def get_raw_stream(stream: TextIO) -> TextIO:
    """Return `stream` without escaping, for output that has styles. The caller escapes supplier text."""
    return cast(TextIO, getattr(stream, "raw_stream", stream))


def print_heading(text: str) -> None:
    """Print `text` in bold."""
    click.secho(escape_control_characters(text), get_raw_stream(sys.stdout), bold=True)
