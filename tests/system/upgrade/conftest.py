from contextlib import ExitStack
from functools import cache

import pytest

from shelfsync.sandbox.server import Sandbox
from support.upgrade.release_harness import COMMITS_BY_FORMAT, start_release_process


@pytest.fixture(scope="session")
def get_release_factory(tmp_path_factory):
    """Yield a function from a database format to its release's harness factory, started on first use."""
    with ExitStack() as stack:

        @cache
        def get_factory(database_format):
            directory = tmp_path_factory.mktemp("release")
            return stack.enter_context(start_release_process(directory, COMMITS_BY_FORMAT[database_format]))

        yield get_factory


@pytest.fixture
def database_format():
    """Return the database format of `home`. Override or parametrize this fixture for another."""
    return 1


@pytest.fixture
def home(get_release_factory, database_format, tmp_path):
    """Yield a `ReleaseHarness`, which runs the release's code until its `upgrade()`."""
    with Sandbox(rising_ids=True) as sandbox:
        yield get_release_factory(database_format)(tmp_path / "old shop", sandbox)
