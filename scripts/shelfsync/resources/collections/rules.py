"""Decides the pending change of a product's collections. All functions are pure."""

import zlib
from collections.abc import Collection, Container, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.model.changes import Blocker, ChangeStatus, PendingChange, Reason
from shelfsync.model.collections import FIRST_CLASSIFICATION, ClassificationSource, CollectionsValue
from shelfsync.model.products import Product
from shelfsync.model.undo import UndoneKey, UndoneValue, build_undone_change
from shelfsync.resources.collections.book import CollectionAssignment

AWAITING_ANSWER_MESSAGE = "the model has not answered for it yet"
CLASSIFIER_MESSAGE = "own shelves: learned from the books that the shop has filed"

# With an API key, one in this many confident predictions is sent to the LLM anyway.
SPOT_CHECK_INTERVAL = 10


class AssignmentDecision(NamedTuple):
    """The change to queue for a product, if any, and the classification to store with the product."""

    change: PendingChange[CollectionsValue] | None
    classification_source: str | None
    # Shown by `explain`.
    classification_message: str | None


ASSIGNED_BEFORE_LINKING = AssignmentDecision(
    None, ClassificationSource.MERCHANT, "adopted, and already in one of the choices"
)
ASSIGNMENT_DISABLED = AssignmentDecision(
    None, ClassificationSource.SKIPPED_AS_LINKED, "adopted, and file_adopted is off"
)
ASSIGNED_MANUALLY = AssignmentDecision(
    None, ClassificationSource.MERCHANT_WHILE_PENDING, "put in one of the choices by hand while it waited"
)


def decide_for_linked_product(
    sku: str, product: Product, manually_assigned_ids: Container[str] | None
) -> AssignmentDecision | None:
    """Decide for a product that shelfsync did not create. Return None if shelfsync may assign it.

    A product that the merchant had already assigned is left unchanged. `manually_assigned_ids` is None if
    the shop's memberships were not read, and an undecided product then waits.
    """
    if product.classification_source == ClassificationSource.MERCHANT:
        return ASSIGNED_BEFORE_LINKING
    if product.classification_source not in (None, ClassificationSource.SKIPPED_AS_LINKED):
        return None
    if manually_assigned_ids is None:
        return AssignmentDecision(_build_waiting_change(sku), None, None)
    return ASSIGNED_BEFORE_LINKING if product.id in manually_assigned_ids else None


def skip_linked_product(product: Product) -> AssignmentDecision:
    """Decide for a linked product under `file_adopted = false`. An earlier classification is kept."""
    if product.classification_source in (None, ClassificationSource.PENDING):
        return ASSIGNMENT_DISABLED
    return AssignmentDecision(None, product.classification_source, product.classification_message)


def is_manually_assigned(
    product: Product, manually_assigned_ids: Container[str] | None, *, has_answer: bool
) -> bool:
    """Return whether the merchant assigned `product` while it waited for classification or approval."""
    source = product.classification_source
    if source == ClassificationSource.MERCHANT_WHILE_PENDING:
        return True
    is_waiting = (
        source in (ClassificationSource.PENDING, ClassificationSource.LOCAL_CLASSIFIER)
        and not has_answer
        and not product.collections
    )
    return is_waiting and product.id in (manually_assigned_ids or ())


def should_spot_check(work_key: str) -> bool:
    """Return whether a work goes to the LLM despite a confident prediction. The result is deterministic.

    If the LLM got only the difficult books, its answers would be a biased training set.
    """
    return zlib.crc32(f"check {work_key}".encode(errors="replace")) % SPOT_CHECK_INTERVAL == 0


def flag_as_prediction(decision: AssignmentDecision, *, is_classifier_approved: bool) -> AssignmentDecision:
    """Flag the change in `decision` as a prediction, which is held unless `is_classifier_approved`."""
    change = decision.change
    if change is None or change.desired_value is None:
        return decision
    # With its own approval key, a hold or rejection ends when an override or the LLM gives the same
    # collections. The key is stored, so its format must not change.
    approval_key = f"guessed {change.desired_value.collections}"
    anomaly_type = None if is_classifier_approved else FIRST_CLASSIFICATION
    change = replace(
        change, anomaly_type=anomaly_type, anomaly_signal=anomaly_type, approval_key=approval_key
    )
    return decision._replace(change=change)


def decide_collection_change(
    sku: str,
    product: Product,
    assignment: CollectionAssignment | None,
    collection_ids_by_name: Mapping[str, str],
    *,
    is_awaiting_answer: bool = False,
) -> AssignmentDecision:
    """Return the change that gives `product` the collections in `assignment`, or waits if there is none.

    With `is_awaiting_answer`, `assignment` is a stale answer. It is applied, and the SKU stays in the queue
    so that it is marked again for the new answer.
    """
    if assignment is None:
        return _keep_classification(product, _build_waiting_change(sku))
    desired_ids = {collection_ids_by_name[name] for name in assignment.collections}
    change: PendingChange[CollectionsValue] | None = None
    if desired_ids != CollectionsValue(product.collections).ids:
        reason = Reason.MARK_AFTER_WRITE if is_awaiting_answer else None
        change = PendingChange(sku, CollectionsValue.from_ids(desired_ids), reason=reason)
    elif is_awaiting_answer:
        change = _build_waiting_change(sku)
    return AssignmentDecision(change, assignment.classification_source, assignment.classification_message)


def set_aside_if_undone(
    change: PendingChange[CollectionsValue], undone_values: Collection[UndoneValue]
) -> PendingChange[CollectionsValue]:
    """Return `change`, or a quarantined one if its collections are among `undone_values`."""
    if not (undone_values and change.desired_value):
        return change
    is_undone = UndoneValue.from_value(UndoneKey.COLLECTIONS, sorted(change.value.ids)) in undone_values
    return build_undone_change(change.sku) if is_undone else change


def quarantine_product(sku: str, product: Product, message: str) -> AssignmentDecision:
    """Decide for a product whose feed rows cannot be read, for the reason in `message`."""
    change: PendingChange[CollectionsValue] = PendingChange(
        sku, None, ChangeStatus.QUARANTINED, Reason.PARSE_ERROR, message
    )
    return _keep_classification(product, change)


def _keep_classification(product: Product, change: PendingChange[CollectionsValue]) -> AssignmentDecision:
    """Return `change` with the product's classification, or with PENDING if it was never assigned."""
    if product.collections:
        return AssignmentDecision(change, product.classification_source, product.classification_message)
    return AssignmentDecision(change, ClassificationSource.PENDING, AWAITING_ANSWER_MESSAGE)


def _build_waiting_change(sku: str) -> PendingChange[CollectionsValue]:
    return PendingChange(
        sku, None, ChangeStatus.WAITING, message=AWAITING_ANSWER_MESSAGE, blocked_by=Blocker.CLASSIFICATION
    )
