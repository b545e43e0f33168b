import pytest

from shelfsync.sandbox import Sandbox
from support.admin_client import RawAdminClient


@pytest.fixture
def sandbox():
    with Sandbox() as running_sandbox:
        yield running_sandbox


@pytest.fixture
def admin(sandbox):
    client = RawAdminClient(sandbox)
    with client.session:
        yield client
