from pathlib import Path

import pytest

from shelfsync.commands.maintenance.pipeline_schedules import format_crontab
from shelfsync.core.errors import ConfigError


def test_paths_are_quoted_and_optional_pipelines_are_commented_out():
    lines = format_crontab(Path("/my 100% shop"), "/python", Path("/pipelines")).splitlines()
    environment = r"SHELFSYNC_HOME='/my 100\% shop' SHELFSYNC_PYTHON=/python"
    assert f"*/5 * * * * {environment} bash /pipelines/stock.sh" in lines
    assert f"# 22 6 * * * {environment} bash /pipelines/sales.sh" in lines


@pytest.mark.parametrize("home_directory", ["/a\nb", "/a\\b"])
def test_path_that_cron_cannot_represent_is_rejected(home_directory):
    with pytest.raises(ConfigError):
        format_crontab(Path(home_directory), "/python", Path("/pipelines"))
