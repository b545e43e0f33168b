"""A fake Shopify shop, served over HTTP on loopback. See docs/sandbox.md."""

from shelfsync.sandbox.faults import Fault
from shelfsync.sandbox.http_server import DropConnection, Request, Route, SandboxResponse
from shelfsync.sandbox.options import INVERTED_BEHAVIOURS, RATE_LIMIT_PLANS
from shelfsync.sandbox.server import Sandbox

__all__ = [
    "INVERTED_BEHAVIOURS",
    "RATE_LIMIT_PLANS",
    "DropConnection",
    "Fault",
    "Request",
    "Route",
    "Sandbox",
    "SandboxResponse",
]
