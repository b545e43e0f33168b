"""What each result of a delivery leads to. The proofs cover FTP and SFTP."""

import shutil

from support.servers.file_servers import serve_http


def test_the_status_of_a_post_decides_whether_it_is_repeated(scenario):
    statuses, bodies = [401, 422, 200, 500, 200], []

    def receive_post(request):
        bodies.append(request.rfile.read(int(request.headers["Content-Length"])))
        request.reply(statuses.pop(0), b"Sandbox Customer")

    with serve_http(receive_post) as closed_server:
        scenario.write_config({"destination": f'"{closed_server.url}"'})
    scenario.place_order(A1=1, B1=1)
    scenario.route_orders(exit_code=1)
    assert scenario.count_received_units("b") == {"1001-B B1": 1}
    assert "Orders for a are not sent: the connection failed" in scenario.harness.get_status()["look_at"][0]
    with serve_http(receive_post) as server:
        scenario.write_config({"destination": f'"{server.url}"'})
        for exit_code in (1, 3, 0):
            assert "Customer" not in scenario.route_orders(exit_code).stderr
        scenario.place_order(A2=1)
        assert "ask a about 1002-A" in scenario.route_orders(exit_code=3).stderr
        scenario.harness("approve", "#1002", exit_code=2)
        scenario.route_orders(exit_code=3)
        scenario.harness("approve", "1002-A")
        scenario.route_orders()
    assert [headers["Idempotency-Key"] for headers in server.requests] == ["1001-A"] * 3 + ["1002-A"] * 2
    assert b"1002-A,A2,1" in bodies[-1]


def test_a_command_gets_the_file_and_its_failure_is_held(scenario):
    script = 'cat > "a/in/$SHELFSYNC_FILE_NAME"; exit 1'
    scenario.write_config({"destination": None, "command": f"['sh', '-c', '{script}']"})
    scenario.place_order(A1=1)
    scenario.route_orders(exit_code=3)
    scenario.harness("reject", "1001-A")
    scenario.route_orders()
    assert scenario.count_received_units() == {"1001-A A1": 1}
    assert scenario.list_rows("unshipped") == [("A1", "")]


def test_of_two_homes_that_read_an_order_at_once_only_one_sends_it(scenario, tmp_path):
    harness = scenario.harness
    scenario.place_order(A1=1)
    harness("mark-orders")
    other_home = shutil.copytree(harness.home, tmp_path / "old server")

    def run_other_home(request):
        if request.has_operation("metafieldsSet"):
            harness.sandbox.before_request.clear()
            harness.run_process("apply_orders", SHELFSYNC_HOME=str(other_home))

    harness.shop_settings = "timeout_seconds = 60\n"
    scenario.write_config()
    harness.sandbox.before_request.append(run_other_home)
    harness("apply-orders")
    assert [path.name for path in (other_home / "a" / "in").iterdir()] == ["1001-A.csv"]
    assert list((harness.home / "a" / "in").iterdir()) == []
