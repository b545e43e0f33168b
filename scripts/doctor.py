import sys

import click

from shelfsync.commands.entry_point import report_errors
from shelfsync.commands.setup.doctor import Doctor
from shelfsync.core.redaction import redact_secrets
from shelfsync.store.run_log import sanitize_line


@click.command()
def main() -> None:
    """Check the configuration, the shop, the feeds and the server, and name the fix for each fault.

    Example: shelfsync doctor
    """
    exit_code = 0
    with report_errors() as home:
        for result in Doctor(home).run_checks():
            line = f"{result.status:<8}{result.check_name}: {result.message}"
            click.echo(sanitize_line(redact_secrets(line)))
            exit_code = exit_code or result.exit_code
    sys.exit(exit_code)


if __name__ == "__main__":
    main()
