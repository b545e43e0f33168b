"""Delivers a file on the standard input of a command."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from shelfsync.core.errors import ShelfsyncError
from shelfsync.core.programs import build_program_environment, find_program
from shelfsync.resources.orders.destinations.base import Delivery, Destination, NotDeliveredError


class CommandDestination(Destination):
    """Runs the command in the home directory, without a shell. Its output is not logged."""

    def __init__(self, arguments: Sequence[str], home_directory: Path, timeout_seconds: float) -> None:
        self._arguments = [find_program(arguments[0], home_directory), *arguments[1:]]
        self._home_directory = home_directory
        self._timeout_seconds = timeout_seconds

    def deliver_file(self, delivery: Delivery, content: bytes) -> None:
        env = build_program_environment()
        env |= {"SHELFSYNC_REFERENCE": delivery.reference, "SHELFSYNC_FILE_NAME": delivery.file_name}
        try:
            exit_code = subprocess.run(
                self._arguments,
                input=content,
                stdout=subprocess.DEVNULL,
                cwd=self._home_directory,
                env=env,
                timeout=self._timeout_seconds,
            ).returncode
        except subprocess.TimeoutExpired:
            raise ShelfsyncError("the command timed out (shop.timeout_seconds)") from None
        except OSError as error:
            raise NotDeliveredError(f"the command cannot be started ({error.strerror})") from None
        if exit_code:
            error_type = NotDeliveredError if exit_code == os.EX_TEMPFAIL else ShelfsyncError
            raise error_type(f"the command exited with {exit_code}")

    def verify_access(self) -> str:
        return f"{self._arguments[0]} is executable; it was not run"
