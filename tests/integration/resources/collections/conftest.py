from collections.abc import Iterator
from pathlib import Path

import pytest

from support.classification_harness import API_KEY, ClassificationHarness
from support.servers.llm_server import FakeLlmServer


@pytest.fixture
def llm_server(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[FakeLlmServer]:
    """Start a fake LLM server, and point the environment at it and at a home in `tmp_path`."""
    server = FakeLlmServer()
    monkeypatch.setenv("SHELFSYNC_HOME", str(tmp_path))
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    yield server
    server.stop()


@pytest.fixture
def llm_harness(llm_server: FakeLlmServer) -> Iterator[ClassificationHarness]:
    harness = ClassificationHarness()
    yield harness
    harness.db.close()


@pytest.fixture
def reduced_fold_count(monkeypatch: pytest.MonkeyPatch) -> None:
    """Cross-validate with 3 folds, which speeds up the tests that are not about the thresholds."""
    monkeypatch.setattr("shelfsync.resources.collections.classifier.training._FOLD_COUNT", 3)
