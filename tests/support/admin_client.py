"""A minimal HTTP client for the sandbox. shelfsync's own client retries, which would hide failures."""

import json
import uuid

import requests

from shelfsync.shopify.documents import load_document


class RawAdminClient:
    """Sends each request to `sandbox` once, with the static token."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.token = sandbox.options.static_token
        self.session = requests.Session()
        self.session.trust_env = False

    def post_graphql(self, document, **variables):
        """Return the HTTP response to `document`: GraphQL text, or the name of a shelfsync operation."""
        return self.session.post(
            f"{self.sandbox.url}/admin/api/2026-10/graphql.json",
            json={"query": document if "{" in document else load_document(document), "variables": variables},
            headers={"X-Shopify-Access-Token": self.token},
            timeout=10,
        )

    def fetch_response_body(self, document, **variables):
        """Assert HTTP 200, and return the JSON body."""
        response = self.post_graphql(document, **variables)
        assert response.status_code == 200
        return response.json()

    def __call__(self, document, **variables):
        """Assert that there are no top-level errors, and return the value of the only root field."""
        body = self.fetch_response_body(document, **variables)
        assert "errors" not in body, body
        (value,) = body["data"].values()
        return value

    def fetch_error_code(self, document, **variables):
        """Return the code of the only top-level error."""
        (error,) = self.fetch_response_body(document, **variables)["errors"]
        return error["extensions"]["code"]

    def build_stock_row(self, sku, quantity, change_from_quantity=None):
        """Return an `InventoryQuantityInput` for `sku` at the first location."""
        return {
            "inventoryItemId": self.sandbox.shop.get_variant(sku).inventory_item.id,
            "locationId": self.sandbox.shop.get_location().id,
            "quantity": quantity,
            "changeFromQuantity": change_from_quantity,
        }

    def set_stock(self, *rows, key=None):
        """Set on-hand quantities, and return the `userErrors`. `key` is the idempotency key."""
        return self("StockSet", **build_stock_variables(*rows, key=key))["userErrors"]

    def upload_lines(self, lines, *, file_first=False, **headers):
        """Stage and upload `lines` as JSONL, and return the HTTP status and the upload key."""
        (target,) = self("BulkStageUpload", filename="lines.jsonl")["stagedTargets"]
        form_fields = [(parameter["name"], (None, parameter["value"])) for parameter in target["parameters"]]
        file_fields = [("file", ("lines.jsonl", "\n".join(map(json.dumps, lines))))]
        parts = file_fields + form_fields if file_first else form_fields + file_fields
        response = self.session.post(target["url"], files=parts, headers=headers, timeout=10)
        return response.status_code, dict(form_fields)["key"][1]

    def start_bulk_mutation(self, operation_name, lines):
        """Upload `lines` as variables, start the bulk mutation, and return its payload."""
        status, path = self.upload_lines(lines)
        assert status == 201
        return self("BulkRunMutation", mutation=load_document(operation_name), path=path)

    def wait_for_bulk_status(self, start_payload):
        """Wait until all bulk operations have ended or are paused, and return the status of one."""
        self.sandbox.bulk.wait_until_idle()
        return self("BulkStatus", id=start_payload["bulkOperation"]["id"])

    def download_lines(self, url):
        """Return the parsed lines of the JSONL file at `url`."""
        response = self.session.get(url, timeout=10)
        assert response.status_code == 200
        return [json.loads(line) for line in response.text.splitlines()]


def build_stock_variables(*rows, key=None):
    """Return the variables of `StockSet`, with a random idempotency key by default."""
    return {
        "input": {"name": "on_hand", "reason": "correction", "quantities": rows},
        "key": key or str(uuid.uuid4()),
    }


def get_error_codes(user_errors):
    """Return the `code` of each user error."""
    return [error["code"] for error in user_errors]
