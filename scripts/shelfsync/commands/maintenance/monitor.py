"""Pings an external monitor (Healthchecks or Uptime Kuma), which alerts when a pipeline stops running."""

import re
from enum import Enum, auto
from urllib.parse import urlsplit

from shelfsync.core.errors import EXIT_ACTION_REQUIRED, EXIT_FAILED, EXIT_MISCONFIGURED

PING_TIMEOUT_SECONDS = 10
EXIT_CODE_DESCRIPTIONS = {
    EXIT_FAILED: "a step failed",
    EXIT_MISCONFIGURED: "the configuration is invalid",
    EXIT_ACTION_REQUIRED: "a person should look",
}
# Bodies that come with status 200: from Healthchecks, from older versions of Uptime Kuma, and the HTML page
# that Uptime Kuma serves for any other path.
_UNKNOWN_CHECK_PATTERN = re.compile(r'^OK \(not found\)|"ok"\s*:\s*false|<title>Uptime Kuma')


class PingResult(Enum):
    """The outcome of a ping."""

    ACCEPTED = auto()
    # The monitor is busy or failing. It will detect the missing ping by itself.
    TRANSIENT_FAILURE = auto()
    # The URL matches no check, so nothing would detect a missing ping.
    INVALID_URL = auto()


def send_ping(url: str | None, exit_code: int | None) -> PingResult:
    """Report a pipeline's `exit_code`, or its start if that is None, to the monitor at `url`, if any."""
    if not url:
        return PingResult.ACCEPTED
    import requests

    try:
        url_parts = urlsplit(url)
        query = {}
        if "/api/push/" in url_parts.path:
            # Uptime Kuma has no start event, and takes the outcome as query parameters.
            if exit_code is None:
                return PingResult.ACCEPTED
            url_parts = url_parts._replace(query="")
            query["status"] = "down" if exit_code else "up"
            query["msg"] = EXIT_CODE_DESCRIPTIONS.get(exit_code, "OK")
        elif exit_code != 0:
            suffix = "start" if exit_code is None else "fail"
            url_parts = url_parts._replace(path=f"{url_parts.path.rstrip('/')}/{suffix}")
        response = requests.get(url_parts.geturl(), params=query, timeout=PING_TIMEOUT_SECONDS)
    except requests.Timeout:
        return PingResult.TRANSIENT_FAILURE
    except (requests.RequestException, ValueError):
        return PingResult.INVALID_URL
    return classify_ping_response(response.status_code, response.text.strip())


def classify_ping_response(status_code: int, body: str) -> PingResult:
    """Return what a monitor's HTTP response means."""
    if status_code in (408, 429) or status_code >= 500 or body == "OK (rate limited)":
        return PingResult.TRANSIENT_FAILURE
    if status_code >= 400 or _UNKNOWN_CHECK_PATTERN.search(body):
        return PingResult.INVALID_URL
    return PingResult.ACCEPTED
