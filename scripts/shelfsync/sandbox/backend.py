"""The state that route handlers share."""

import threading
from collections import Counter

from shelfsync.sandbox.auth import TokenIssuer
from shelfsync.sandbox.bulk_operations import BulkOperationManager
from shelfsync.sandbox.bulk_storage import BulkStorage
from shelfsync.sandbox.cost import CostBucket
from shelfsync.sandbox.options import Options
from shelfsync.sandbox.shop import Shop


class Backend:
    """The shop and the services around it, without the HTTP server."""

    def __init__(self, options: Options, url: str) -> None:
        self.options = options
        self.url = url
        self.shop = Shop(options)
        self.tokens = TokenIssuer(options)
        self.bucket = CostBucket(options)
        self.files = BulkStorage(url, options)
        # Unexpected exceptions of handlers, callbacks and bulk operations.
        self.crashes: list[Exception] = []
        self.stop_event = threading.Event()
        self.bulk = BulkOperationManager(self.shop, self.files, self.stop_event, self.crashes)
        self.stats = Counter(requests=0, mutations=0, throttled=0, faults=0, points=0)
