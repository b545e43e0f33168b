"""Process-wide settings that make the tests and the long proofs cheaper."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

TMPFS_DIRECTORY = Path("/dev/shm")
MIN_TMPFS_FREE_BYTES = 2_000_000_000


def configure_test_environment():
    """Apply the settings to this process and its future children."""
    # Otherwise each of the many processes that the tests start would recompile the library.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False

    # The other workers need the cores, and idle BLAS threads would busy-wait on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")

    # The test servers are on loopback. This also saves `requests` two scans of the environment per request.
    os.environ["no_proxy"] = "127.0.0.1,localhost"

    # Every commit calls fsync. Files on tmpfs behave the same except on power loss, which no test simulates.
    if (
        "TMPDIR" not in os.environ
        and os.access(TMPFS_DIRECTORY, os.W_OK)
        and shutil.disk_usage(TMPFS_DIRECTORY).free > MIN_TMPFS_FREE_BYTES
    ):
        os.environ["TMPDIR"] = tempfile.tempdir = str(TMPFS_DIRECTORY)
