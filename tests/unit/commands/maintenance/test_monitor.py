import pytest

from shelfsync.commands.maintenance.monitor import PingResult, classify_ping_response

UPTIME_KUMA_UNKNOWN_CHECK = '{"ok":false,"msg":"Monitor not found or not active."}'


@pytest.mark.parametrize(
    ("status_code", "body", "expected_result"),
    [
        (200, "OK", PingResult.ACCEPTED),
        (200, '{"ok":true}', PingResult.ACCEPTED),
        (200, "OK (not found)", PingResult.INVALID_URL),
        (404, "not found", PingResult.INVALID_URL),
        (200, UPTIME_KUMA_UNKNOWN_CHECK, PingResult.INVALID_URL),
        (404, UPTIME_KUMA_UNKNOWN_CHECK, PingResult.INVALID_URL),
        (200, "<html><title>Uptime Kuma</title>", PingResult.INVALID_URL),
        (200, "OK (rate limited)", PingResult.TRANSIENT_FAILURE),
        (429, "", PingResult.TRANSIENT_FAILURE),
        (502, "", PingResult.TRANSIENT_FAILURE),
    ],
)
def test_response_is_classified(status_code, body, expected_result):
    assert classify_ping_response(status_code, body) is expected_result
