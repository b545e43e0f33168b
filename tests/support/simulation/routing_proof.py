"""Routes orders through kills, faults and restores, and judges by the supplier's files and by the shop."""

import random
import shutil
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import paramiko

from shelfsync.sandbox.faults import TRANSIENT_FAULTS, Fault
from shelfsync.sandbox.http_server import DropConnection
from support.routing_scenario import RoutingScenario, list_parcels
from support.servers.file_servers import PASSWORD, USER, serve_ftp, serve_http, serve_sftp
from support.simulation.crash_injection import kill_at_request

PROTOCOLS = ("sftp", "ftp", "http")
RECOVERIES = ("none", "backup", "rollback", "lost database")
# Longer than any wait for an earlier attempt.
SETTLE_DAYS = 25 / 1440
_FAULTS = [fault for fault in TRANSIENT_FAULTS if fault not in (Fault.HANG, Fault.HANG_AFTER_WRITE)]


@contextmanager
def open_routing_proof(harness, protocol):
    """Yield a proof whose supplier a has a real server for `protocol`. Supplier b has local directories."""
    proof = RoutingProof(harness)
    directory = harness.home / "a"
    harness.write_env_file(**harness.sandbox.env, SUPPLIER_PASSWORD=PASSWORD)
    login = {"username": f'"{USER}"', "password": '"${SUPPLIER_PASSWORD}"'}
    if protocol == "http":
        with serve_http(proof.receive_post) as server:
            proof.scenario.write_config({"destination": f'"{server.url}"'})
            yield proof
        return
    if protocol == "sftp":
        host_key = paramiko.ECDSAKey.generate()
        login["host_key"] = f'"{host_key.fingerprint}"'
        server = serve_sftp(directory, lambda _: None, host_key, on_write=proof.should_disconnect)
    else:
        server = serve_ftp(directory, lambda _: None, on_write=proof.should_disconnect)
    with server as url:
        proof.scenario.write_config(
            {"destination": f'"{url}/in/"', **login}, {"source": f'"{url}/out/*.csv"', **login}
        )
        yield proof


class RoutingProof:
    """Each round places orders, disturbs their routing, and asserts that each unit and parcel occurs once."""

    def __init__(self, harness):
        self.harness = harness
        self.scenario = RoutingScenario(harness, {"a": ["A1;9999;1"], "b": ["B1;9999;1"]})
        self.held_count = 0
        self._rng = random.Random(0)
        self._disconnect_probability = 0
        self._parcels_by_order = {}

    def should_disconnect(self, phase):
        """Count a change on the server like a request to the shop, so that a kill can occur at it."""
        sandbox = self.harness.sandbox
        try:
            for callback in list(sandbox.before_request if phase == "before" else sandbox.after_request):
                callback(SimpleNamespace(is_mutation=True))
        except DropConnection:
            return True
        return self._rng.random() < self._disconnect_probability

    def receive_post(self, request):
        content = request.rfile.read(int(request.headers["Content-Length"]))
        if not self.should_disconnect("before"):
            self.scenario.receive_file("a", content)
            if not self.should_disconnect("after"):
                request.reply(201)

    def kill_while_sending(self, request_number, phase, recovery):
        """Kill `apply-orders` at a request or a change on the server, and return whether it got that far."""
        self._place_orders(2)
        self.harness("mark-orders")
        was_killed = self._kill_and_recover("apply_orders", request_number, phase, recovery)
        self._assert_sent_once()
        return was_killed

    def kill_while_fulfilling(self, request_number, phase, recovery):
        """Kill `apply-shipments` at a request, and return whether it got that far."""
        self._place_orders(1)
        self.scenario.route_orders()
        self._ship_received_units()
        self.harness("mark-shipments")
        was_killed = self._kill_and_recover("apply_shipments", request_number, phase, recovery)
        self._assert_sent_once()
        self._assert_fulfilled_once()
        return was_killed

    def run_with_faults(self, seed, run_count):
        """Fail 30% of the requests to the shop and 10% of the changes on the server, while orders come in."""
        harness = self.harness
        self._rng.seed(seed)
        self._place_orders(3)
        harness.sandbox.faults.inject_random_faults(0.3, seed=seed, kinds=_FAULTS)
        self._disconnect_probability = 0.1
        for _ in range(run_count):
            self.scenario.route_orders(exit_code=None)
            self._ship_received_units()
            harness.advance_clock(5 / 1440)
        harness.sandbox.faults.clear_faults()
        self._disconnect_probability = 0
        self._settle_routing()
        self._assert_sent_once()
        self._ship_received_units()
        self.scenario.route_orders()
        self._assert_fulfilled_once()

    def _place_orders(self, order_count):
        for _ in range(order_count):
            self._parcels_by_order[self.harness.shop.place_order({"A1": 2, "B1": 1})] = []
        self.harness.run_pipelines("stock", exit_code=None)

    def _kill_and_recover(self, step, request_number, phase, recovery):
        harness = self.harness
        state_directory, copy_directory = harness.home / "state", harness.home / "disk image"
        if recovery == "backup":
            harness("backup")
        elif recovery == "rollback":
            shutil.copytree(state_directory, copy_directory)
        was_killed = kill_at_request(harness, step, request_number, phase)
        # The suppliers move away what has arrived.
        self._count_received_units()
        if recovery == "backup":
            harness.restore_backup()
        elif recovery == "rollback":
            shutil.rmtree(state_directory)
            copy_directory.rename(state_directory)
        elif recovery == "lost database":
            self.scenario.delete_database()
        self.scenario.route_orders(exit_code=None)
        self._settle_routing()
        return was_killed

    def _settle_routing(self):
        self.harness.advance_clock(SETTLE_DAYS)
        self.harness.run_pipelines("stock", "orders", exit_code=None)

    def _count_received_units(self):
        """Return the units that the suppliers have received, by order name and SKU."""
        quantities = Counter()
        for row in [*self.scenario.collect_rows("a"), *self.scenario.collect_rows("b")]:
            quantities[f"#{row['Ref'].partition('-')[0]}", row["Article"]] += int(row["Quantity"])
        return quantities

    def _assert_sent_once(self):
        """Assert that each unit was sent once or is held, and that deciding the holds sends the rest."""
        expected = Counter(
            {
                (order.name, line.sku): line.quantity
                for order in self._parcels_by_order
                for line in order.line_items
            }
        )
        received = self._count_received_units()
        assert not received - expected, f"sent twice: {received - expected}"
        rows = self.scenario.list_rows("unsent", "order", "sku", "reference", "status", "code")
        assert all(status == "held" for *_, status, _ in rows), rows
        assert (expected - received).keys() <= {(name, sku) for name, sku, *_ in rows}, (
            "neither sent nor held"
        )
        self.held_count += sum(code == "outcome_unknown" for *_, code in rows)
        decisions = {
            reference or name: "reject" if received[name, sku] else "approve"
            for name, sku, reference, *_ in rows
        }
        for name, command in decisions.items():
            self.harness(command, name)
        if decisions:
            self.scenario.route_orders()
        assert self._count_received_units() == expected

    def _ship_received_units(self):
        """Have each supplier rewrite its rolling file, with one parcel for each unit that it has received."""
        orders_by_number = {order.name[1:]: order for order in self._parcels_by_order}
        for parcels in self._parcels_by_order.values():
            parcels.clear()
        for supplier in ("a", "b"):
            lines = []
            for row in self.scenario.collect_rows(supplier):
                for index in range(int(row["Quantity"])):
                    number = f"P{row['Ref']}{index}"
                    lines.append(f"{row['Ref']};{row['Article']};1;{number};DHL;versandt")
                    order = orders_by_number[row["Ref"].partition("-")[0]]
                    self._parcels_by_order[order].append(({row["Article"]: 1}, [number]))
            self.scenario.write_shipments(*lines, supplier=supplier, file_name="rolling.csv")

    def _assert_fulfilled_once(self):
        for order, expected_parcels in self._parcels_by_order.items():
            assert sorted(list_parcels(order), key=str) == sorted(expected_parcels, key=str), order.name
            assert {fulfillment.notification_count for fulfillment in order.fulfillments} <= {1}
