"""The interface of a destination."""

from typing import NamedTuple

from shelfsync.core.errors import ItemError, ShelfsyncError
from shelfsync.model.routing import SendState


class NotDeliveredError(ShelfsyncError):
    """The supplier certainly does not have the file. After any other error, it may have."""


class FileRejectedError(ItemError):
    """The supplier certainly does not have the file, but may accept others."""


class Delivery(NamedTuple):
    """One attempt to deliver a file."""

    reference: str
    file_name: str
    attempt_id: str


class Destination:
    """Where one supplier receives its orders. The defaults suit one that keeps no evidence of an attempt."""

    # How many intents are recorded at once. Without evidence, a kill leaves them all to an operator.
    batch_size = 5

    def prepare_delivery(self, delivery: Delivery) -> None:
        """Do what precedes the intent. It must not pass any of the order to the supplier."""

    def deliver_file(self, delivery: Delivery, content: bytes) -> None:
        raise NotImplementedError

    def cancel_delivery(self, delivery: Delivery) -> SendState:
        """End an attempt, so that it cannot complete later, and return its outcome."""
        return SendState.UNKNOWN

    def verify_access(self) -> str:
        """Test the destination without placing an order, and return what was verified."""
        raise NotImplementedError
