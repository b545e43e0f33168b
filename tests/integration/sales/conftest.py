"""A sales harness, and a Stripe account on localstripe."""

import subprocess
import sys

import pytest
import requests

from support.harness import REPOSITORY_ROOT
from support.sales_harness import open_sales_harness

STRIPE_API_KEY = "sk_test_onlyforlocalstripe"


class StripeAccount:
    """Creates records on localstripe. Each `create_*` method returns the new record's id."""

    def __init__(self, url):
        self.url = url
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.auth = (STRIPE_API_KEY, "")

    def send_request(self, method, path, **data):
        """Send a request, and return the record's id for an API path."""
        response = self.session.request(method, self.url + path, json=data, timeout=10)
        assert response.ok, response.text
        return response.json()["id"] if path.startswith("/v1") else None

    def create_customer(self, email, **data):
        card = {"number": "4242424242424242", "exp_month": 12, "exp_year": 2090, "cvc": "123"}
        token = self.send_request("POST", "/v1/tokens", card=card)
        return self.send_request("POST", "/v1/customers", email=email, source=token, **data)

    def set_email(self, customer_id, email):
        self.send_request("POST", f"/v1/customers/{customer_id}", email=email)

    def create_charge(self, customer_id, amount, currency="eur", **data):
        return self.send_request(
            "POST", "/v1/charges", customer=customer_id, amount=amount, currency=currency, **data
        )

    def create_refund(self, charge_id, amount, **data):
        return self.send_request("POST", "/v1/refunds", charge=charge_id, amount=amount, **data)

    def add_paid_invoice(self, customer_id, amount):
        """Add an invoice and its charge. localstripe creates invoices only for subscriptions."""
        plan_id = self.send_request(
            "POST",
            "/v1/plans",
            amount=amount,
            currency="eur",
            interval="month",
            product={"name": "Book club"},
        )
        self.send_request("POST", "/v1/subscriptions", customer=customer_id, items=[{"plan": plan_id}])

    def backdate_records(self, days):
        """Make every record `days` older, and delete the events."""
        self.send_request("POST", f"/_config/backdate/{days}")


@pytest.fixture
def harness(tmp_path):
    with open_sales_harness(tmp_path / "my shop") as sales_harness:
        yield sales_harness


@pytest.fixture(scope="session")
def stripe_url():
    script_path = REPOSITORY_ROOT / "tests/support/servers/stripe_server.py"
    with subprocess.Popen([sys.executable, script_path], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


@pytest.fixture
def stripe(stripe_url, harness):
    """Yield an empty Stripe account that `harness` is configured to read."""
    account = StripeAccount(stripe_url)
    account.send_request("DELETE", "/_config/data")
    harness.extra_env |= {"STRIPE_API_KEY": STRIPE_API_KEY, "STRIPE_API_BASE": stripe_url}
    with account.session:
        yield account
