"""A program's output as the feed."""

import json
import os

import pytest


def configure_command(supplier, command, settings=""):
    supplier.write_config(settings=f"command = {json.dumps(command)}\n{settings}", source="")


def test_the_output_is_the_feed(supplier):
    (supplier.home / ".env").write_text("ROW='$(id);1'\n")
    (supplier.home / "header.txt").write_text("sku;qty\n")
    script = 'cat header.txt; echo "$0"; echo "B$SHOPIFY_ACCESS_TOKEN$SHOPIFY_CLIENT_SECRET;2"; echo log >&2'
    configure_command(supplier, ["sh", "-c", script, "${ROW}"])
    assert supplier.fetch_and_load_values() == supplier.fetch_and_load_values() == {"$(id)": 1, "B": 2}
    assert len(supplier.list_archived_files()) == 1


@pytest.mark.parametrize(
    ("command", "exit_code", "expected_message"),
    [
        (["sh", "-c", "echo 'sku;qty'; echo no access: $0 >&2; exit 4", "${KEY}"], 1, "4 ('no access: ***')"),
        (["sh", "-c", "echo 'sku;qty'; kill -9 $$"], 1, "killed by signal 9"),
        (["./missing"], 1, "does not exist"),
        (["yes"], 3, "over 1 MB"),
    ],
)
def test_a_failure_is_named(supplier, command, exit_code, expected_message):
    (supplier.home / ".env").write_text("KEY=k3y-0123456789\n")
    configure_command(supplier, command, "max_download_mb = 1")
    assert expected_message in supplier.fetch_feeds(exit_code)
    assert supplier.list_archived_files() == []


def test_a_timeout_kills_the_program_and_its_children(supplier):
    fifo_path = supplier.home / "fifo"
    os.mkfifo(fifo_path)
    with os.fdopen(os.open(fifo_path, os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
        configure_command(
            supplier, ["sh", "-c", "(echo started; sleep 20; echo alive) >fifo; :"], "fetch_minutes = 0.01"
        )
        assert "timed out" in supplier.fetch_feeds(exit_code=1)
        os.set_blocking(fifo.fileno(), True)
        assert fifo.read() == b"started\n"
