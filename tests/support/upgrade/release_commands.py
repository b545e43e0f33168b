"""Runs the commands of the release on PYTHONPATH in one process, which saves Python's start for each.

For each JSON line [name, arguments, environment] on stdin, print [exit code, stdout, stderr].
"""

import functools
import json
import os
import sys
from datetime import datetime, timedelta

from click.testing import CliRunner

# These are the module paths of releases 0.1 and 0.2.
from shelfsync import cli, clock


class ShiftedDatetime(datetime):
    """Applies SHELFSYNC_CLOCK_SHIFT_SECONDS, which release 0.1 does not read."""

    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) + timedelta(seconds=float(os.environ["SHELFSYNC_CLOCK_SHIFT_SECONDS"]))


@functools.cache
def get_command(name):
    return cli.main.get_command(None, name)


def main():
    is_first_release = not hasattr(clock, "_now")
    if is_first_release:
        clock.datetime = ShiftedDatetime
    for line in sys.stdin:
        name, arguments, env = json.loads(line)
        result = CliRunner().invoke(get_command(name), arguments, env=env, catch_exceptions=False)
        print(json.dumps([result.exit_code, result.stdout, result.stderr]), flush=True)


if __name__ == "__main__":
    main()
