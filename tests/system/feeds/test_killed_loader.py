"""A file that crashes or kills the loader is refused, and the next feed's zeros go out in the same run."""

import pytest

# Imported at the start of each process. It injects a fault whenever the loader opens a file of feed `main`.
FAULT_INJECTOR = """
import os, pathlib, signal, sys

def inject_fault(event, arguments):
    if event == "open" and "load_feeds" in sys.argv[0] and "feeds/main/" in str(arguments[0]):
        counter = pathlib.Path(__file__).with_name("fault_count")
        if str(arguments[0]).endswith(".zst") and len(counter.read_text()) < {max_fault_count}:
            counter.write_text(counter.read_text() + "x")
            {fault}

sys.addaudithook(inject_fault)
"""
KILL = "os.kill(os.getpid(), signal.SIGKILL)"


def prepare_fault(harness, directory, fault, max_fault_count=100):
    """Sync two feeds, write a zero into each, and return the environment that injects `fault`."""
    harness.write_config(other=("sku quantity", "")).seed_inventory(A=1, B=1)
    for quantity in (1, 0):
        harness.write_feed(("A", quantity))
        harness.write_feed(("B", quantity), feed_name="other")
        if quantity:
            harness.run_pipelines("stock")
    (directory / "fault_count").touch()
    injector = FAULT_INJECTOR.format(fault=fault, max_fault_count=max_fault_count)
    (directory / "sitecustomize.py").write_text(injector)
    return {"PYTHONPATH": str(directory)}


def test_file_that_kills_the_loader_is_refused_and_stops_no_other_feed(harness, tmp_path):
    env = prepare_fault(harness, tmp_path, KILL)
    assert "the loader was killed 2 times" in harness.run_process("stock.sh", exit_code=3, **env).stderr
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 0}

    # Without the fault, this run would load the file if it tried.
    assert "the loader was killed" in harness.run_pipelines("stock", exit_code=3).stderr
    harness.write_feed("A;0", "C;0")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 0}


@pytest.mark.parametrize(
    ("fault", "exit_code", "expected_message", "expected_quantity"),
    [
        (KILL, 0, "", 0),
        ("raise MemoryError", 3, "ran out of memory", 1),
        ("raise RecursionError", 3, "failed with RecursionError", 1),
        ("raise OSError('disk error')", 1, "disk error", 0),
    ],
    ids=["kill", "memory", "crash", "disk"],
)
def test_single_fault_refuses_the_file_only_if_the_file_caused_it(
    harness, tmp_path, fault, exit_code, expected_message, expected_quantity
):
    env = prepare_fault(harness, tmp_path, fault, max_fault_count=1)
    harness("fetch-feeds")
    assert expected_message in harness.run_process("load_feeds", exit_code=exit_code, **env).stderr
    assert (tmp_path / "fault_count").read_text() == "x"
    assert harness.execute_sql("SELECT load_id FROM feeds WHERE name = 'other'") == [(2,)]
    harness.run_pipelines("stock", exit_code=None)
    assert harness.shop.get_available_by_sku() == {"A": expected_quantity, "B": 0}
