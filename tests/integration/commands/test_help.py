from click.testing import CliRunner

from shelfsync import cli


def test_help_groups_the_commands_and_omits_internal_ones():
    help_text = CliRunner().invoke(cli.main, ["--help"]).output
    expected_order = [
        "Every day:",
        "  explain ",
        "Set-up and upkeep:",
        "  doctor ",
        "Steps of",
        "  mark-stock ",
    ]
    assert sorted(expected_order, key=help_text.index) == expected_order
    assert "heartbeat" not in help_text
