import pytest

from shelfsync.config.feeds import Feed
from shelfsync.core.home import Home
from shelfsync.feeds.sources.address import resolve_source

BASE_URL = "https://docs.google.com/spreadsheets/"


@pytest.mark.parametrize(
    ("path", "expected_path"),
    [
        ("d/1a_B-c/edit?usp=sharing", "d/1a_B-c/export?format=csv"),
        ("u/0/d/1a_B-c/edit?gid=5#gid=77", "d/1a_B-c/export?format=csv&gid=77"),
        ("d/e/2PACX-1/pubhtml?gid=7&single=true", "d/e/2PACX-1/pub?output=csv&gid=7"),
        ("d/1a_B-c/export?format=xlsx", "d/1a_B-c/export?format=xlsx"),
    ],
)
def test_sheets_link_resolves_to_an_export_url(path, expected_path):
    feed = Feed(source=BASE_URL + path, columns={"sku": 1})
    assert resolve_source(Home(), feed, timeout_seconds=1).address == BASE_URL + expected_path
