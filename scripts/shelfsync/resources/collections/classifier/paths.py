"""Locates the classifier files. This module is separate so that callers need not import NumPy."""

from pathlib import Path

_FILE_NAME_PREFIX = "genre-classifier-"


def get_classifier_path(state_directory: Path, settings_fingerprint: str) -> Path:
    """Return the path of the classifier that is trained under `settings_fingerprint`."""
    return state_directory / f"{_FILE_NAME_PREFIX}{settings_fingerprint}.npz"


def list_classifier_paths(state_directory: Path) -> list[Path]:
    """Return all classifier files, including those for other settings and partially written ones."""
    return list(state_directory.glob(f"{_FILE_NAME_PREFIX}*"))
