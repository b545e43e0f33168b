"""Runs a program, and takes its standard output as the file."""

import os
import selectors
import signal
import subprocess
from collections.abc import Iterator
from contextlib import suppress

from shelfsync.core.errors import ShelfsyncError, TransientError
from shelfsync.core.programs import build_program_environment, find_program
from shelfsync.core.redaction import redact_secrets
from shelfsync.feeds.sources.base import CHUNK_BYTES, FeedDownload, FeedSource

_STDERR_TAIL_BYTES = 8192
_MAX_QUOTED_LENGTH = 200
_EXIT_POLL_SECONDS = 0.01


def iter_downloads(source: FeedSource, version: list[str]) -> Iterator[FeedDownload]:
    """Yield the output of `source.command`, which runs in the home directory without a shell."""
    program, *arguments = source.command
    try:
        process = subprocess.Popen(
            [find_program(program, source.home.path), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=source.home.path,
            env=build_program_environment(),
            # Without a terminal, a password prompt fails at once.
            start_new_session=True,
        )
    except OSError as error:
        raise ShelfsyncError(f"the command cannot be started ({error.strerror})") from None
    with process:
        try:
            yield FeedDownload(list, _read_output(process))
        finally:
            if process.returncode is None:
                # A limit was exceeded. The process group includes the program's children.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)


def _read_output(process: "subprocess.Popen[bytes]") -> Iterator[bytes]:
    """Yield the standard output of `process`, then raise `ShelfsyncError` unless it exits with 0."""
    assert process.stdout and process.stderr
    stderr_tail = b""
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        selector.register(process.stderr, selectors.EVENT_READ)
        # A daemon that the program starts may keep standard error open, so its end is not awaited.
        has_exited = False
        while not has_exited:
            is_output_open = process.stdout in selector.get_map()
            has_exited = not is_output_open and process.poll() is not None
            for key, _ in selector.select(None if is_output_open else _EXIT_POLL_SECONDS):
                chunk = os.read(key.fd, CHUNK_BYTES)
                if not chunk:
                    selector.unregister(key.fileobj)
                elif key.fileobj is process.stdout:
                    yield chunk
                else:
                    stderr_tail = (stderr_tail + chunk)[-_STDERR_TAIL_BYTES:]
    if exit_code := process.returncode:
        outcome = f"exited with {exit_code}" if exit_code > 0 else f"was killed by signal {-exit_code}"
        lines = redact_secrets(stderr_tail.decode(errors="replace")).strip().splitlines()
        cause = f" ({lines[-1][:_MAX_QUOTED_LENGTH]!r})" if lines else ""
        error_type = TransientError if exit_code == os.EX_TEMPFAIL else ShelfsyncError
        raise error_type(f"the command {outcome}{cause}")
