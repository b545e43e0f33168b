"""Runs an earlier release, extracted from the repository's history."""

import json
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from support.harness import REPOSITORY_ROOT, CommandResult, SyncHarness, assert_exit_code, get_inherited_env

# The commit of the release that wrote each database format.
COMMITS_BY_FORMAT = {1: "014f7f5", 2: "51cbd9d"}


class ReleaseHarness(SyncHarness):
    """A harness that runs the commands and pipelines of the release in `root` until `upgrade` is called."""

    def __init__(self, root, release_process, home, sandbox):
        super().__init__(home, sandbox)
        self.root = root
        self.release_process = release_process

    def upgrade(self):
        """Switch to the current code. The sandbox's new objects get ids of mixed forms from then on."""
        self.root = REPOSITORY_ROOT
        self.release_process = None
        self.sandbox.options.rising_ids = False

    def __call__(self, name, *arguments, exit_code=0):
        if self.release_process is None:
            return super().__call__(name, *arguments, exit_code=exit_code)
        request = json.dumps([name, list(map(str, arguments)), self.command_env])
        print(request, file=self.release_process.stdin, flush=True)
        response = self.release_process.stdout.readline()
        assert response, f"the release's process crashed in {name}"
        return assert_exit_code(CommandResult(*json.loads(response)), exit_code)


def extract_commit(commit, directory):
    """Extract scripts/ and pipelines/ of `commit` into the existing `directory`."""
    command = ["git", "-C", REPOSITORY_ROOT, "archive", commit, "scripts", "pipelines"]
    subprocess.run(["tar", "-x", "-C", directory], input=subprocess.check_output(command), check=True)


@contextmanager
def start_release_process(directory, commit):
    """Extract `commit` into `directory`, and yield a function from a home and a sandbox to a harness.

    All of these harnesses share one process.
    """
    extract_commit(commit, directory)
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("release_commands.py")],
        env=get_inherited_env() | {"PYTHONPATH": str(directory / "scripts")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield partial(ReleaseHarness, directory, process)
