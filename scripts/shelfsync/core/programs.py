"""Prepares to run a program that the configuration names."""

import os
import shutil
from pathlib import Path

from shelfsync.core.errors import ShelfsyncError

_SECRET_PREFIXES = ("SHOPIFY_", "OPENAI_", "STRIPE_")


def find_program(name: str, home_directory: Path) -> str:
    """Return the path of the program `name`: from `home_directory` if it has a slash, else from PATH."""
    program = shutil.which(home_directory / name if "/" in name else name)
    if program is None:
        raise ShelfsyncError(f"the command {name!r} does not exist or is not executable")
    return str(program)


def build_program_environment() -> dict[str, str]:
    """Return this process's environment without the keys of Shopify, OpenAI and Stripe."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_SECRET_PREFIXES)}
