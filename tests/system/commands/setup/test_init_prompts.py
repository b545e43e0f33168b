"""`init` on a pseudo-terminal."""

import os
import pty
import subprocess
import sys
import tomllib

from support.harness import REPOSITORY_ROOT


def test_answers_to_the_prompts_are_written_to_the_config(harness):
    feed_path = harness.home / "feed.csv"
    feed_path.write_text("Art.-Nr.;Titel;Bestand;Preis;UVP;Zustand\nB-1;Effi Briest;2;10,00;12,00;Neu\n")
    command = [sys.executable, REPOSITORY_ROOT / "scripts/init.py", "--feed", feed_path]
    controller_fd, terminal_fd = pty.openpty()
    try:
        os.write(controller_fd, b"net\n19\nreplenished\ny\ny\n25\n")
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal_fd)
        subprocess.run(command, env=harness.process_env, timeout=60, check=True, **streams)
        output = os.read(controller_fd, 10_000).decode()
    finally:
        os.close(controller_fd)
        os.close(terminal_fd)
    assert "net (tax is to be added) or gross?" in output
    config = tomllib.loads((harness.home / "shelfsync.toml").read_text())
    assert config["prices"]["basis"] == "net"
    assert config["prices"]["markup_percent"] == 25
    assert config["prices"]["default_tax_rate"] == 19
    assert config["prices"]["rules"] == [{"condition": "Neu", "list_price": True}]
    assert config["feeds"]["main"]["whole_shop"] is True
    assert config["feeds"]["main"]["stock"] == "replenished"
