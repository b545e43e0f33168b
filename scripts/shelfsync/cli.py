"""The `shelfsync` executable. Each subcommand is a script: `mark-stock` runs `scripts/mark_stock.py`."""

import runpy
import sys
from typing import Any

import click

from shelfsync import __version__
from shelfsync.core.errors import ConfigError
from shelfsync.core.installation import get_shipped_directory, require_supported_sqlite

DAILY_COMMANDS = (
    "status",
    "explain",
    "list",
    "changes",
    "approve",
    "reject",
    "retry",
    "resync",
    "undo",
    "pause",
    "resume",
    "run",
    "log",
)
SETUP_COMMANDS = (
    "init",
    "doctor",
    "selftest",
    "crontab",
    "demo",
    "sandbox",
    "evaluate-collections",
    "erase-customer",
)


class ScriptGroup(click.Group):
    """A command group that loads only the requested script, which keeps start-up fast."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Run as the process's entry point. Like its script, `load-feeds` runs under a supervisor."""
        if sys.argv[1:2] in (["load-feeds"], ["load_feeds"]):
            from shelfsync.feeds.load_attempts import supervise_loads

            supervise_loads()
        return super().__call__(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the command name of each script, sorted."""
        return sorted(path.stem.replace("_", "-") for path in get_shipped_directory("scripts").glob("*.py"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Load the script for `cmd_name` and return its `main` command, or None if there is none."""
        if cmd_name.replace("_", "-") not in self.list_commands(ctx):
            return None
        script = get_shipped_directory("scripts") / f"{cmd_name.replace('-', '_')}.py"
        command: click.Command = runpy.run_path(str(script))["main"]
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the command list of `--help`, in one section per category."""
        user_commands = {*DAILY_COMMANDS, *SETUP_COMMANDS}
        command_names_by_heading = {
            "Every day": DAILY_COMMANDS,
            "Set-up and upkeep": SETUP_COMMANDS,
            "Steps of the pipelines": [name for name in self.list_commands(ctx) if name not in user_commands],
        }
        for heading, command_names in command_names_by_heading.items():
            help_rows = []
            for name in command_names:
                command = self.get_command(ctx, name)
                if command and not command.hidden:
                    help_rows.append((name, command.get_short_help_str(limit=200)))
            with formatter.section(heading):
                formatter.write_dl(help_rows)


@click.command(cls=ScriptGroup)
@click.version_option(__version__, prog_name="shelfsync", message="%(prog)s %(version)s")
def main() -> None:
    """Keep a Shopify shop equal to its suppliers' feeds.

    Example: shelfsync run stock --dry-run
    """
    # `report_errors` repeats this check for scripts that are started directly. This one also covers commands
    # that only start other processes, such as `run` and `demo`.
    try:
        require_supported_sqlite()
    except ConfigError as error:
        click.echo(f"shelfsync: {error}", err=True)
        sys.exit(error.exit_code)
