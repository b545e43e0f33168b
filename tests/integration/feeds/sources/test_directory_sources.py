"""Fetching from a local path, and over FTP, FTPS and SFTP."""

import os
import threading
from contextlib import ExitStack
from pathlib import Path

import paramiko
import pytest
import trustme

from shelfsync.feeds.archive import open_archived_file
from shelfsync.feeds.sources.local import LocalDirectory
from support.feed_harness import write_feed_file
from support.servers.file_servers import HOST, PASSWORD, USER, serve_ftp, serve_legacy_ssh, serve_sftp

HOST_KEY, OTHER_KEY = paramiko.ECDSAKey.generate(), paramiko.ECDSAKey.generate()
CERTIFICATE_AUTHORITY = trustme.CA()
LOGIN_SETTINGS = f'username = "{USER}"\npassword = "${{FEED_PASSWORD}}"\n'
TRUST_SETTINGS_BY_PROTOCOL = {
    "ftps": 'ca_file = "ca.pem"\n',
    "sftp": f'host_key = "{HOST_KEY.fingerprint}"\n',
}
REMOTE_PROTOCOLS = ["ftp", "ftps", "sftp"]


def parametrize_protocols(*protocols):
    """Run the test once for each of `protocols`."""
    return pytest.mark.parametrize("source", protocols, indirect=True)


class UploadDirectory:
    """The directory that a supplier uploads to, and the names of the files downloaded from it."""

    def __init__(self, supplier, protocol, path):
        self.supplier = supplier
        self.protocol = protocol
        self.path = path
        self.url = str(path)
        self.downloads = []
        # Whether each download appends a row to its file, like an upload in progress.
        self.is_growing = False

    def record_download(self, path):
        self.downloads.append(Path(path).name)
        if self.is_growing:
            with Path(path).open("a") as file:
                file.write("Z;1\n")

    def upload(self, name, rows):
        write_feed_file(self.path / "out" / name, f"sku;qty\n{rows}\n")

    def configure_feed(self, pattern, settings="", access_settings=None):
        """Point the feed at `pattern`. `access_settings` replaces the valid login and trust settings."""
        access_settings = (
            LOGIN_SETTINGS + TRUST_SETTINGS_BY_PROTOCOL.get(self.protocol, "")
            if access_settings is None
            else access_settings
        )
        return self.supplier.write_config(
            settings=access_settings + settings, source=f"{self.url}/out/{pattern}"
        )


@pytest.fixture
def source(request, supplier, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    source = UploadDirectory(supplier, request.param, tmp_path / "supplier")
    (source.path / "out").mkdir(parents=True)
    supplier.harness.write_env_file(FEED_PASSWORD=PASSWORD)
    with ExitStack() as stack:
        if source.protocol == "sftp":
            source.url = stack.enter_context(
                serve_sftp(source.path, source.record_download, HOST_KEY, OTHER_KEY)
            )
        elif source.protocol == "ftps":
            CERTIFICATE_AUTHORITY.cert_pem.write_to_path(supplier.home / "ca.pem")
            CERTIFICATE_AUTHORITY.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(
                tmp_path / "server.pem"
            )
            source.url = stack.enter_context(
                serve_ftp(source.path, source.record_download, tmp_path / "server.pem")
            )
        elif source.protocol == "ftp":
            source.url = stack.enter_context(serve_ftp(source.path, source.record_download))
        yield source


@parametrize_protocols(*REMOTE_PROTOCOLS)
def test_file_is_downloaded_only_when_it_has_changed(source):
    supplier = source.configure_feed("feed.csv")
    source.upload("feed.csv", "A;1")
    assert supplier.fetch_and_load_values() == supplier.fetch_and_load_values() == {"A": 1}
    source.upload("feed.csv", "A;2")
    assert supplier.fetch_and_load_values() == {"A": 2}
    assert source.downloads == ["feed.csv", "feed.csv"]
    assert not supplier.has_secret_in_state("s3cr3t")


@parametrize_protocols("path", *REMOTE_PROTOCOLS)
def test_glob_selects_the_newest_complete_file(source):
    for name, rows in {"stock-9.csv": "A;1", "stock-10.csv": "A;2", "stock-11.csv.part": "A;3"}.items():
        source.upload(name, rows)
    source.upload("prices.csv", "A;4")
    (source.path / "out/stock-archive").mkdir()
    assert source.configure_feed("stock-*").fetch_and_load_values() == {"A": 2}


@parametrize_protocols("path", "ftp")
def test_older_file_is_not_fetched_when_the_newest_is_deleted(source):
    supplier = source.configure_feed("*.csv")
    source.upload("monday.csv", "A;5")
    source.upload("tuesday.csv", "A;0")
    supplier.fetch_and_load_values()
    (source.path / "out/tuesday.csv").unlink()
    assert "monday.csv is older: if that is right, touch it" in supplier.fetch_feeds(exit_code=1)
    supplier.load_feeds()
    assert supplier.get_values_by_sku() == {"A": 0}
    (source.path / "out/monday.csv").touch()
    assert supplier.fetch_and_load_values() == {"A": 5}


@parametrize_protocols("path", "sftp")
def test_every_file_of_changes_is_loaded_once_and_in_order(source):
    supplier = source.configure_feed("*.csv", "changes_only = true")
    supplier.fetch_feeds()
    source.upload("b.csv", "A;1\nB;1")
    source.upload("a.csv", "A;2")
    assert supplier.fetch_and_load_values() == {"A": 2, "B": 1}
    source.upload("c.csv", "B;3")
    assert supplier.fetch_and_load_values() == {"A": 2, "B": 3}
    assert len(supplier.list_archived_files()) == 3


@parametrize_protocols(*REMOTE_PROTOCOLS)
def test_file_that_grows_during_the_download_is_not_archived(source):
    supplier = source.configure_feed("feed.csv")
    source.upload("feed.csv", "A;1")
    supplier.fetch_and_load_values()
    source.upload("feed.csv", "A;2")
    source.is_growing = True
    assert "still being written" in supplier.fetch_feeds(exit_code=1)
    supplier.load_feeds()
    assert (supplier.get_values_by_sku(), len(supplier.list_archived_files())) == ({"A": 1}, 1)


@parametrize_protocols("path")
def test_local_file_is_fetched_once_unchanged_for_settle_seconds(source):
    supplier = source.configure_feed("feed.csv", "settle_seconds = 0.5")
    source.upload("feed.csv", "A;1")
    writer = threading.Timer(0.05, source.upload, ["feed.csv", "A;1\nB;2"])
    writer.start()
    assert supplier.fetch_and_load_values() == {"A": 1, "B": 2}
    writer.join()
    assert len(supplier.list_archived_files()) == 1


@parametrize_protocols("path")
def test_replaced_local_file_with_the_same_size_and_mtime_is_fetched(source):
    supplier, path = source.configure_feed("feed.csv", "settle_seconds = 0.05"), source.path / "out/feed.csv"
    for quantity in (1, 2):
        source.upload("feed.csv", f"A;{quantity}")
        os.utime(path, (1, 1))
        assert supplier.fetch_and_load_values() == {"A": quantity}


@parametrize_protocols("path", *REMOTE_PROTOCOLS)
def test_error_for_a_missing_file_names_it(source):
    (message,) = source.configure_feed("missing.csv").fetch_feeds(exit_code=1).splitlines()
    assert "missing.csv was not fetched" in message
    assert "no such file" in message.lower()


@parametrize_protocols(*REMOTE_PROTOCOLS)
def test_login_failure_is_reported_without_the_password(source):
    supplier = source.configure_feed("feed.csv")
    supplier.harness.write_env_file(FEED_PASSWORD="s3cr3t-but-wrong")
    message = supplier.fetch_feeds(exit_code=1)
    assert "username" in message
    assert "refused" in message
    assert "s3cr3t" not in message
    assert not supplier.has_secret_in_state("s3cr3t")


@parametrize_protocols("ftps")
def test_ftps_requires_a_trusted_certificate(source):
    assert "set ca_file" in source.configure_feed("feed.csv", access_settings=LOGIN_SETTINGS).fetch_feeds(
        exit_code=1
    )


@parametrize_protocols("sftp")
def test_unknown_or_changed_host_key_is_rejected(source):
    source.upload("feed.csv", "A;1")
    assert f'set host_key = "{HOST_KEY.fingerprint}"' in source.configure_feed(
        "feed.csv", access_settings=LOGIN_SETTINGS
    ).fetch_feeds(exit_code=1)
    pinned_key_settings = f'{LOGIN_SETTINGS}host_key = "{OTHER_KEY.fingerprint}"'
    assert "not the feed's host_key" in source.configure_feed(
        "feed.csv", access_settings=pinned_key_settings
    ).fetch_feeds(exit_code=1)
    assert source.downloads == []


@parametrize_protocols("sftp")
def test_sftp_uses_known_hosts_and_key_file(source, tmp_path):
    def write_known_hosts(key, marker="#"):
        port = source.url.rpartition(":")[2]
        entry = f"[{HOST}]:{port} {key.get_name()} {key.get_base64()}\n"
        other_lines = f"@cert-authority {entry}{marker} {entry}example.org ssh-ed25519 invalid\n\n"
        (tmp_path / ".ssh/known_hosts").write_text(other_lines + entry)

    (tmp_path / ".ssh").mkdir()
    source.upload("feed.csv", "A;1")
    supplier = source.configure_feed("feed.csv", access_settings=f'username = "{USER}"\nkey_file = "id"')
    OTHER_KEY.write_private_key_file(str(supplier.home / "id"))
    write_known_hosts(OTHER_KEY)
    assert "not the one in known_hosts" in supplier.fetch_feeds(exit_code=1)
    write_known_hosts(HOST_KEY, marker="@revoked")
    assert "the host key is unknown" in supplier.fetch_feeds(exit_code=1)
    write_known_hosts(HOST_KEY)
    assert supplier.fetch_and_load_values() == {"A": 1}


@parametrize_protocols("path", *REMOTE_PROTOCOLS)
def test_file_names_need_not_be_utf_8(source):
    supplier = source.configure_feed("Bücher*.csv")
    source.upload("Bücher.csv", "A;1")
    source.upload(os.fsdecode("Größen.txt".encode("latin-1")), "A;2")
    assert supplier.fetch_and_load_values() == {"A": 1}
    source.upload("Bücher" + os.fsdecode(" März.csv".encode("latin-1")), "A;3")
    assert supplier.fetch_and_load_values() == {"A": 3}


def test_server_with_only_an_ssh_rsa_host_key_is_rejected(supplier):
    supplier.harness.write_env_file(FEED_PASSWORD=PASSWORD)
    with serve_legacy_ssh() as url:
        message = supplier.write_config(settings=LOGIN_SETTINGS, source=f"{url}/feed.csv").fetch_feeds(
            exit_code=1
        )
    assert "no longer safe, such as ssh-rsa host keys" in message
    assert "no acceptable host key" in message


@parametrize_protocols("path")
def test_fetch_resumes_at_the_file_of_changes_that_failed(source):
    supplier = source.configure_feed("*.csv", "changes_only = true")
    for number in range(30):
        source.upload(f"{number}.csv", f"A;{number}\nS{number};1")
    unreadable_path = source.path / "out/20.csv"
    read_chunks = LocalDirectory.read_chunks
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            LocalDirectory,
            "read_chunks",
            lambda self, path: read_chunks(self, f"{path}.gone" if path == str(unreadable_path) else path),
        )
        assert "cannot be read" in supplier.fetch_feeds(exit_code=1)
    assert len(supplier.list_archived_files()) == 20
    assert supplier.fetch_and_load_values() == {"A": 29} | {f"S{number}": 1 for number in range(30)}
    assert supplier.harness.execute_sql("SELECT load_id FROM feeds") == [(30,)]


@parametrize_protocols("path")
def test_large_file_is_archived_again_only_if_its_content_differs(source):
    supplier, rows = (
        source.configure_feed("feed.csv"),
        "".join(f"{number:0100};1\n" for number in range(11_000)),
    )
    for last_row, expected_file_count in (("A;1", 1), ("A;1", 1), ("A;0", 2)):
        source.upload("feed.csv", rows + last_row)
        supplier.fetch_feeds()
        assert len(supplier.list_archived_files()) == expected_file_count
    with open_archived_file(supplier.list_archived_files()[-1]) as file:
        assert file.read() == (source.path / "out/feed.csv").read_bytes()


@parametrize_protocols("path")
def test_many_files_of_changes_are_checkpointed_in_batches(source):
    """Each checkpoint writes the whole file list, so one for every file would take quadratic time."""
    supplier = source.configure_feed("*.csv", "changes_only = true")
    for number in range(400):
        source.upload(f"{number}.csv", f"A;{number}")
    supplier.fetch_feeds()
    supplier.fetch_feeds()
    assert len(supplier.list_archived_files()) == 400
    assert supplier.harness.execute_sql("SELECT count(*) FROM waiting_files") == [(400,)]
    assert len(supplier.harness.execute_sql("SELECT 1 FROM log WHERE message LIKE 'Feed main: kept%'")) < 200
