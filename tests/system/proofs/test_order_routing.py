"""Each unit is sent once or held, and each parcel is fulfilled once. `benchmarks/` has the long form."""

import pytest

from support.simulation.routing_proof import open_routing_proof


# Request 1 reads the orders, 2 and 3 create the temporary files, 4 is the intent, and 6 the first rename.
@pytest.mark.parametrize(
    ("protocol", "request_number", "recovery", "expected_held_count"),
    [("sftp", 6, "backup", 1), ("ftp", 4, "lost database", 0)],
)
def test_a_kill_and_a_restore_send_nothing_twice(
    harness, protocol, request_number, recovery, expected_held_count
):
    with open_routing_proof(harness, protocol) as proof:
        assert proof.kill_while_sending(request_number, "after", recovery)
        assert proof.held_count == expected_held_count


def test_a_kill_and_a_rollback_fulfil_nothing_twice(harness):
    with open_routing_proof(harness, "http") as proof:
        assert proof.kill_while_fulfilling(2, "after", "rollback")


def test_failing_requests_and_connections_repeat_nothing(harness):
    with open_routing_proof(harness, "ftp") as proof:
        proof.run_with_faults(seed=1, run_count=2)
