"""A run with no new file stays fast, because it imports no large library."""

import pytest

from support.feed_harness import FeedHarness


@pytest.mark.parametrize("script", ["fetch_feeds", "load_feeds"])
def test_unchanged_file_imports_no_large_library(harness, script):
    FeedHarness(harness).load_content("sku;qty\nA;1\n")
    import_profile = harness.run_process(script, PYTHONPROFILEIMPORTTIME="1").stderr
    modules = {line.rpartition("|")[2].strip() for line in import_profile.splitlines()}
    assert "click" in modules
    assert not modules & {
        "numpy",
        "requests",
        "paramiko",
        "openpyxl",
        "chardet",
        "charset_normalizer",
        "openai",
    }
