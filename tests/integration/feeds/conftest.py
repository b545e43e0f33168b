import pytest

from support.feed_harness import FeedHarness


@pytest.fixture
def supplier(harness):
    return FeedHarness(harness)
