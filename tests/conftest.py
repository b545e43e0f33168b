"""The settings and fixtures that all tiers share."""

import gc

import pytest
from hypothesis.internal.conjecture import providers

from shelfsync.sandbox.options import INVERTED_BEHAVIOURS
from shelfsync.sandbox.server import Sandbox
from support.environment import configure_test_environment
from support.harness import SyncHarness

configure_test_environment()

# Hypothesis also draws constants from the imported modules. They differ by worker, defeating a seed.
providers._get_local_constants = lambda: providers._local_constants

# Collection allocates many objects and frees few.
gc.set_threshold(50_000)


def pytest_collection_finish():
    """Exclude the imported modules and the collected tests from later garbage collections."""
    gc.freeze()


@pytest.fixture
def harness(tmp_path):
    """Yield a harness with an empty shop. Its home has a space in its name, to expose missing quotes."""
    with Sandbox() as sandbox:
        yield SyncHarness(tmp_path / "my shop", sandbox)


@pytest.fixture(params=[{}, INVERTED_BEHAVIOURS], ids=["default", "inverted"])
def harness_both_behaviours(request, tmp_path):
    """Run the test twice: with the sandbox's defaults for Shopify's undocumented behaviour, and inverted."""
    with Sandbox(**request.param) as sandbox:
        yield SyncHarness(tmp_path / "my shop", sandbox)
