"""Sends a mutation for each line of variables, one call after another, and waits when throttled.

Usage: one_by_one.py MUTATION_FILE VARIABLES_FILE
"""

import json
import os
import sys
import time
from pathlib import Path

import requests

session = requests.Session()
session.headers["X-Shopify-Access-Token"] = os.environ["SHOPIFY_ACCESS_TOKEN"]
url = f"{os.environ['SHOPIFY_STORE']}/admin/api/2026-10/graphql.json"
mutation = Path(sys.argv[1]).read_text()

for line in Path(sys.argv[2]).read_text().splitlines():
    request = {"query": mutation, "variables": json.loads(line)}
    while True:
        response = session.post(url, json=request, timeout=60).json()
        if "errors" not in response:
            break
        assert response["errors"][0]["extensions"]["code"] == "THROTTLED", response
        time.sleep(0.1)
    (payload,) = response["data"].values()
    assert not payload["userErrors"], response
