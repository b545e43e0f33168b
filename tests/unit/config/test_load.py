import pytest

from shelfsync.config.load import load_config
from shelfsync.core.errors import ConfigError

FEED = b'[feeds.main]\nsource = "feed.csv"\ncolumns.sku = "sku"\n'


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        (None, "shelfsync init"),
        (b"# B\xfccher", "UTF-8"),
        (b"[feeds", "TOML"),
        (FEED + b"bufer = 1", "feeds.main.bufer: did you mean buffer?"),
        (FEED + b"[guards]\nxyz = 1", "guards.xyz: the valid keys are fewest,"),
        (FEED + b"[prices]", 'prices.basis is missing: add it as "gross" or "net"'),
        (FEED + FEED.replace(b"main", b"other") + b"buffer = -1", "feeds.other.buffer"),
    ],
)
def test_error_names_the_file_and_the_key(tmp_path, content, expected_text):
    path = tmp_path / "shelfsync.toml"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ConfigError, match=r"shelfsync\.toml") as error:
        load_config(path)
    assert expected_text in str(error.value)


def test_byte_order_mark_is_accepted(tmp_path):
    path = tmp_path / "shelfsync.toml"
    path.write_bytes(b"\xef\xbb\xbf" + FEED)
    assert list(load_config(path).feeds) == ["main"]
