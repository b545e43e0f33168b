"""`erase-customer` on `sales.db`, its backups and later pulls."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from shelfsync.sandbox.orders import place_customer_order


def test_erased_data_is_removed_from_disk_and_not_pulled_again(harness, stripe):
    harness.shop.add_product("A", 500)
    for index in range(150):
        place_customer_order(
            harness.shop, {"A": 1}, email="Erased@example.com" if index % 3 else "retained@example.com"
        )
    erased_id = stripe.create_customer("erased@example.com", description="Private note one")
    retained_id = stripe.create_customer("retained@example.com")
    charge_id = stripe.create_charge(erased_id, 1000, description="Private note two")
    stripe.create_refund(charge_id, 100, metadata={"reason": "Private note three"})
    stripe.add_paid_invoice(erased_id, 700)
    stripe.create_charge(retained_id, 200, description="A present for erased@example.com.")
    stripe.create_charge(retained_id, 300)
    harness("pull-orders")
    personal_texts = ("erased@", "Private note", erased_id)
    totals_query = (
        "SELECT (SELECT sum(revenue) FROM sales), (SELECT sum(net) FROM payments), total FROM invoices"
    )

    # While a dashboard has the file open, the WAL outlives each command.
    with closing(sqlite3.connect(harness.state_directory / "sales.db")) as dashboard:
        dashboard.execute("SELECT * FROM meta").fetchall()
        harness("pull-payments")
        expected_totals = harness.query_sales(totals_query)
        # 100 orders, the customer, a charge and its refund, an invoice and its charge, and the charge
        # whose description has the address.
        assert "from 106 records" in harness("erase-customer", " ERASED@example.com").stderr
        assert (harness.state_directory / "sales.db-wal").exists()
        assert [harness.list_files_containing(text) for text in personal_texts] == [[], [], []]
    assert harness.query_sales(totals_query) == expected_totals

    stripe.set_email(erased_id, "renamed@example.com")
    stripe.create_charge(erased_id, 50, description="Private note four")
    place_customer_order(harness.shop, {"A": 1}, email="erased@example.com")
    harness("pull-orders")
    harness("pull-payments", "--all")

    assert [harness.list_files_containing(text) for text in (*personal_texts, "renamed@")] == [[], [], [], []]
    assert harness.query_sales("SELECT email, orders, stripe_net FROM customers") == [
        ("retained@example.com", 50, 300)
    ]
    assert harness.query_sales("SELECT count(*) FROM orders") == [(151,)]


def test_erasure_during_a_pull_applies_to_later_pages(harness, monkeypatch):
    monkeypatch.setattr("shelfsync.shopify.orders.ORDERS_PER_PAGE", 2)
    harness.shop.add_product("A", 500)
    for _ in range(3):
        place_customer_order(harness.shop, {"A": 1}, email="erased@example.com")

    def erase_before_the_second_page(request):
        if request.has_operation("Orders") and len(harness.sandbox.list_requests("Orders")) == 2:
            assert "from 2 records" in harness("erase-customer", "erased@example.com").stderr

    harness.sandbox.before_request.append(erase_before_the_second_page)
    harness("pull-orders")

    assert harness.query_sales("SELECT count(*), count(email) FROM orders") == [(3, 0)]
    assert harness.list_files_containing("erased@") == []


def test_argument_must_be_an_email_address(harness):
    assert "not an e-mail address" in harness("erase-customer", "example.com", exit_code=2).stderr
    assert not (harness.state_directory / "sales.db").exists()


def restore_both_databases(harness):
    """Delete `state/`, and restore the newest backups as the runbook describes."""
    offsite_directory = shutil.copytree(harness.state_directory / "backups", harness.home / "offsite")
    shutil.rmtree(harness.state_directory)
    shutil.copytree(offsite_directory, harness.state_directory / "backups")
    for name in ("shelfsync", "sales"):
        shutil.copy(max(offsite_directory.glob(f"{name}-*.db")), harness.state_directory / f"{name}.db")


@pytest.mark.parametrize("sales_backup_count", [0, 2])
def test_erasure_applies_to_backups_and_survives_a_restore(harness, sales_backup_count):
    harness.shop.add_product("A", 500)
    for email in ("erased@example.com", "retained@example.com"):
        place_customer_order(harness.shop, {"A": 1}, email=email)
    harness("backup")
    harness("pull-orders")
    for _ in range(sales_backup_count):
        harness("backup")
    assert len(harness.list_files_containing("erased@")) == 1 + sales_backup_count
    # A killed backup leaves this temporary file.
    shutil.copy(harness.state_directory / "sales.db", harness.state_directory / "backups/unfinished")

    harness("erase-customer", "erased@example.com")
    assert harness.list_files_containing("erased@") == []
    assert len(harness.list_files_containing("retained@")) == 1 + max(sales_backup_count, 1)

    restore_both_databases(harness)
    harness("pull-orders", "--all")
    assert harness.list_files_containing("erased@") == []
    assert harness.query_sales("SELECT count(*), max(email) FROM orders") == [(2, "retained@example.com")]


def test_erasure_applies_to_a_backup_with_an_earlier_address(harness, stripe):
    erased_id = stripe.create_customer("earlier@example.com")
    harness("pull-payments")
    harness("backup")
    stripe.set_email(erased_id, "erased@example.com")
    harness("pull-payments", "--all")
    assert any(name.startswith("sales-") for name in harness.list_files_containing("earlier@"))
    harness("erase-customer", "erased@example.com")
    assert harness.list_files_containing("earlier@") == []


def test_corrupt_backup_is_reported_and_the_others_are_redacted(harness):
    harness.shop.add_product("A", 500)
    place_customer_order(harness.shop, {"A": 1}, email="erased@example.com")
    harness("pull-orders")
    harness("backup")
    corrupt_path = harness.state_directory / "backups/sales-2000-01-01.db"
    corrupt_path.write_text("erased@example.com " * 100)
    assert (
        f"{corrupt_path} may still contain"
        in harness("erase-customer", "erased@example.com", exit_code=1).stderr
    )
    assert harness.list_files_containing("erased@") == [corrupt_path.name]
