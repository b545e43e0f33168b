"""The cron schedule of each pipeline."""

import shlex
from collections.abc import Collection
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from shelfsync.core.errors import ConfigError


class PipelineSchedule(NamedTuple):
    """When cron starts a pipeline."""

    cron_expression: str
    # `status` reports a pipeline that has not started for this long.
    overdue_after: timedelta
    # An optional pipeline's crontab line is commented out.
    is_optional: bool = False


# `products` runs after `nightly`, whose snapshot includes the products that were added manually.
PIPELINE_SCHEDULES = {
    "stock": PipelineSchedule("*/5 * * * *", timedelta(hours=2)),
    "prices": PipelineSchedule("12 5 * * 1", timedelta(days=8)),
    "products": PipelineSchedule("2 3 * * *", timedelta(days=2)),
    "drain": PipelineSchedule("32 * * * *", timedelta(days=1)),
    "nightly": PipelineSchedule("2 2 * * *", timedelta(days=2)),
    "orders": PipelineSchedule("1-59/5 * * * *", timedelta(hours=2), is_optional=True),
    "sales": PipelineSchedule("22 6 * * *", timedelta(days=2), is_optional=True),
}


def format_crontab(
    home_directory: Path,
    python_executable: str,
    pipelines_directory: Path,
    enabled_pipelines: Collection[str] = (),
) -> str:
    """Return the crontab lines. An optional pipeline is commented out unless it is in `enabled_pipelines`."""
    for path in map(str, (home_directory, python_executable, pipelines_directory)):
        if "\n" in path or "\\" in path:
            raise ConfigError(
                f"The path {path!r} has a line break or a backslash, which cron does not support: "
                "move the directory."
            )
    environment = (
        f"SHELFSYNC_HOME={shlex.quote(str(home_directory))} SHELFSYNC_PYTHON={shlex.quote(python_executable)}"
    )
    lines = ["# shelfsync. A run prints only what needs a person, and cron mails that: set MAILTO above."]
    for pipeline, schedule in PIPELINE_SCHEDULES.items():
        script_path = pipelines_directory / f"{pipeline}.sh"
        # Cron reads an unescaped % as a line break.
        command = f"{environment} bash {shlex.quote(str(script_path))}".replace("%", r"\%")
        comment_prefix = "# " if schedule.is_optional and pipeline not in enabled_pipelines else ""
        lines.append(f"{comment_prefix}{schedule.cron_expression} {command}")
    return "\n".join(lines)
