"""Under cron, a heartbeat prints to stderr only if the monitor's URL matches no check."""

import pytest

from support.servers.file_servers import serve_http


def send_heartbeats(harness, url_path, status_code, body, delays_in_days=(0,)):
    """End a stock run after each delay, with a monitor that gives this response. Return each stderr."""
    harness.write_config()
    harness.extra_env = {"SHELFSYNC_PIPELINE": "stock"}
    outputs = []
    with serve_http(lambda request: request.reply(status_code, body)) as monitor:
        harness.write_env_file(HEARTBEAT_URL_STOCK=monitor.url.replace("/feed.csv", url_path))
        for delay in delays_in_days:
            harness.advance_clock(delay)
            outputs.append(harness("heartbeat", "stock", "0").stderr)
    assert len(monitor.requests) == len(delays_in_days)
    return outputs


def test_unknown_check_is_reported_once_a_day_without_its_url(harness):
    first_output, second_output, next_day_output = send_heartbeats(
        harness, "/s3cr3t", 200, b"OK (not found)", delays_in_days=(0, 0, 1.1)
    )
    assert "HEARTBEAT_URL_STOCK" in first_output
    assert "s3cr3t" not in first_output
    assert (second_output, next_day_output) == ("", first_output)


@pytest.mark.parametrize(
    ("url_path", "status_code", "body", "is_reported"),
    [
        ("/api/push/key", 200, b'{"ok":false}', True),
        ("/api/push/key", 200, b'{"ok":true}', False),
        ("/key", 502, b"", False),
    ],
)
def test_only_an_unknown_check_is_reported(harness, url_path, status_code, body, is_reported):
    (output,) = send_heartbeats(harness, url_path, status_code, body)
    assert bool(output) == is_reported
