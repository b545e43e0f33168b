"""The home directory of one shop: its file paths and its secrets."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from shelfsync.core.errors import ConfigError
from shelfsync.core.redaction import register_secret, reset_secrets

SECRET_REFERENCE_PATTERN = re.compile(r"\$\{(\w+)\}")


class Home:
    """The directory that `SHELFSYNC_HOME` names, or else the working directory."""

    def __init__(self) -> None:
        self.path = Path(os.environ.get("SHELFSYNC_HOME") or ".").resolve()
        self.config_file = self.path / "shelfsync.toml"
        self.env_file = self.path / ".env"
        # A pipeline's dry run works on a temporary copy of the state directory.
        dry_run_directory = os.environ.get("SHELFSYNC_DRY_RUN_STATE")
        self.is_dry_run = bool(dry_run_directory)
        if self.is_dry_run and (dry_run_config_file := os.environ.get("SHELFSYNC_DRY_RUN_CONFIG")):
            self.config_file = Path(dry_run_config_file)
        self.state_directory = Path(dry_run_directory) if dry_run_directory else self.path / "state"
        reset_secrets(self._list_referenced_secrets)

    @property
    def database_path(self) -> Path:
        return self.state_directory / "shelfsync.db"

    @cached_property
    def _env_file_values(self) -> dict[str, str | None]:
        from dotenv import dotenv_values

        try:
            return dotenv_values(self.env_file, interpolate=False, encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ConfigError(f"{self.env_file} is not UTF-8 text: save it as UTF-8.") from None

    def get_variable(self, name: str) -> str:
        """Return the variable `name` from the environment or `.env`, or ""."""
        return (os.environ.get(name) or self._env_file_values.get(name) or "").strip()

    def get_secret(self, name: str) -> str:
        """Return `get_variable(name)`, and register it for redaction."""
        value = self.get_variable(name)
        register_secret(value)
        return value

    def _list_referenced_secrets(self) -> list[str]:
        """Return the value of each `${NAME}` in the configuration.

        A feed's server may echo one, and any later command may quote that from the file or the database.
        """
        with suppress(OSError, ConfigError):
            names = SECRET_REFERENCE_PATTERN.findall(self.config_file.read_text("utf-8", "replace"))
            return list(map(self.get_variable, names))
        return []
