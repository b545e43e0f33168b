import base64
import json
from urllib.parse import quote

import pytest

from shelfsync.core.errors import CodedMessage, InvalidFeedError, ParseError
from shelfsync.core.output import escape_control_characters
from shelfsync.core.parsing.cells import quote_truncated
from shelfsync.core.redaction import redact_secrets, reset_secrets

KEY = "Zx81/Qm+7Kp2&Lw9Rt4Vb6"
URL_TOKEN = base64.b16encode(b"url token").decode()


@pytest.fixture(autouse=True)
def registered_secrets():
    reset_secrets(lambda: [KEY, "feed", f"https://supplier.example/export/{URL_TOKEN}/stock.csv"])
    yield
    reset_secrets(list)


@pytest.mark.parametrize(
    "spelling",
    [KEY, KEY.upper(), KEY[:12], KEY[5:], quote(KEY, safe=""), KEY.replace("&", "&amp;"), URL_TOKEN],
)
def test_secret_is_masked_when_truncated_or_encoded(spelling):
    assert redact_secrets(f"invalid key {spelling}.") == "invalid key ***."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the feeds of feed", "the feeds of ***"),
        ("https://supplier.example/other.csv", "https://supplier.example/other.csv"),
        ("https://user:pw@host.example/a?key=1 failed", "https://***@host.example/a?*** failed"),
    ],
)
def test_only_the_secret_parts_are_masked(text, expected):
    assert redact_secrets(text) == expected


def test_messages_are_redacted_when_created():
    messages = [InvalidFeedError(KEY), ParseError(KEY), ParseError(KEY).message, CodedMessage(KEY, "code")]
    assert set(map(str, messages)) == {"***"}
    assert quote_truncated("x" * 55 + KEY) == repr("x" * 55 + "***")


def test_escaped_control_characters_are_valid_json():
    text = "ü\x1b[2J\x07\x9b\x7f\u202e\ud800\r"
    escaped_text = escape_control_characters(text)
    assert escaped_text.isprintable()
    assert json.loads(f'"{escaped_text}"') == text
    assert escape_control_characters("a\tb\r\n") == "a\tb\r\n"
