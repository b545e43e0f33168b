"""`shelfsync sandbox` and `shelfsync demo`, run as real processes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from shelfsync.sandbox import Sandbox
from support.harness import REPOSITORY_ROOT


@pytest.fixture
def users_shop():
    with Sandbox() as sandbox:
        yield sandbox


def test_sandbox_command_serves_the_control_routes_and_exits_on_sigterm(tmp_path):
    products_path = tmp_path / "products.csv"
    products_path.write_text("sku,quantity,price\n0017,1,12.50\n")
    command = [
        sys.executable,
        REPOSITORY_ROOT / "scripts" / "sandbox.py",
        "--port",
        "0",
        "--products",
        products_path,
    ]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process,
        requests.Session() as session,
    ):
        try:
            url = process.stdout.readline().strip().removeprefix("SHOPIFY_STORE=")
            assert url.startswith("http://127.0.0.1:")
            session.trust_env = False

            def post_order_action(action):
                return session.post(f"{url}/sandbox/{action}", {"sku": "0017"}, timeout=10)

            assert [post_order_action("sell").status_code for _ in range(2)] == [200, 422]
            assert post_order_action("cancel").json()["for_sale"]
            assert post_order_action("sell").json()["on_hand"] == 1
            assert post_order_action("fulfil").json()["on_hand"] == 0
            (product,) = session.get(f"{url}/sandbox/products", timeout=10).json()
            assert (product["sku"], product["price"], product["for_sale"]) == ("0017", "12.50", False)
            assert session.get(f"{url}/sandbox/stats", timeout=10).json()["orders"] == 2
        finally:
            process.terminate()
    assert process.returncode == 0


def test_demo_writes_a_report_and_ignores_the_users_home_and_credentials(tmp_path, users_shop):
    users_home = tmp_path / "home"
    users_home.mkdir()
    users_env = users_shop.static_token_env | {
        "SHELFSYNC_HOME": str(users_home),
        "STRIPE_API_KEY": "rk_test_unused",
        "STRIPE_API_BASE": users_shop.url,
    }

    process = subprocess.run(
        [sys.executable, REPOSITORY_ROOT / "scripts" / "demo.py"],
        cwd=users_home,
        env={"PATH": os.environ["PATH"], "TMPDIR": str(tmp_path), **users_env},
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert (process.returncode, process.stderr) == (0, ""), process.stdout
    for expected_pattern in (
        r"Hold 1 .* learned from (.*\n)+ +B-1002  collections none → Krimi & Thriller",
        r"B-1002 .* new: 1 at 3.99, assigned to Krimi & Thriller",
        r"B-1008 .* assigned to Fremdsprachig",
        r"Pride and Prejudice is one product with two variants: Wie neu at 8.99 or Sehr gut at 5.99",
        r"B-1001 .* stock 1 → 0",
        r"B-1002 .* stock 1 → 0",
        r"B-1004 .* price 10.99 → 12.99",
        r"Hold 2 .*\n +B-1005",
        r"Nothing in the shop has changed",
        r"Moby-Dick +new: 1 at 4.99.*\n.*explain.*\n +Offers\n +nord.*\n +sued.*chosen",
        r"lieferant/\d+-A.csv: \d+-A,B-1004,1,.*\n +sued/\d+-B.xml: .*>880<",
        r"Italienische Reise +fulfilled: DHL 00340000000000000017",
        r"Moby-Dick +fulfilled: DPD 01234567890123",
    ):
        assert re.search(expected_pattern, process.stdout), process.stdout
    report_path = Path(process.stdout.rpartition("file://")[2].strip())
    assert report_path.is_relative_to(tmp_path)
    assert "Sales in EUR" in report_path.read_text() and "Effi Briest" in report_path.read_text()
    assert list(users_home.iterdir()) == [] and users_shop.requests == []
