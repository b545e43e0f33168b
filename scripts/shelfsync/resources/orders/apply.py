"""Sends the due orders to their suppliers, each at most once.

An attempt has four steps: prepare the destination, record the intent on the order in Shopify, deliver the
file, and store the outcome. The intent is written conditionally, so of two attempts only one delivers.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple
from uuid import uuid4

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import EXIT_ACTION_REQUIRED, ItemError, ShelfsyncError
from shelfsync.core.redaction import redact_secrets
from shelfsync.db.database import open_transaction
from shelfsync.model.routing import SendState, SupplierOrder
from shelfsync.resources.orders.destinations.base import (
    Delivery,
    Destination,
    FileRejectedError,
    NotDeliveredError,
)
from shelfsync.resources.orders.destinations.connection import open_destination
from shelfsync.resources.orders.order_files import OrderFileBuilder, list_due_supplier_orders
from shelfsync.resources.orders.planner import DEFERRED_ORDERS_KEY, OrderPlanner, open_planner
from shelfsync.resources.orders.rules import OrderState
from shelfsync.shopify.routing import MAX_RECORDS_PER_REQUEST, fetch_orders_by_id
from shelfsync.store import meta, routing
from shelfsync.store.context import RunContext

# A process delivers nothing under an older intent. So after twice that time, another database may end it.
INTENT_LIFETIME_MINUTES = 10
# Each write to an order costs 10 points. Outcomes are known locally, so in a backlog they are written later.
MAX_RECORD_WRITES_PER_RUN = 250


class _SendAttempt(NamedTuple):
    order_id: str
    supplier_order: SupplierOrder
    delivery: Delivery
    content: bytes


def apply_orders(run: RunContext, deadline: float) -> None:
    """Send the orders that the last mark found due or has deferred, until the monotonic `deadline`."""
    if not (_get_candidate_orders(run) or routing.get_stale_orders(run.db, 1)):
        return
    with open_planner(run) as planner:
        with ExitStack() as stack:
            sender = _OrderSender(planner, stack)
            for states in planner.fetch_state_pages(_get_candidate_orders(run)):
                while states and time.monotonic() < deadline:
                    batch_size = sender.get_batch_size(states[:MAX_RECORDS_PER_REQUEST])
                    sender.send_batch(states[:batch_size])
                    del states[:batch_size]
                if time.monotonic() >= deadline:
                    return
        _update_stale_records(planner, max(MAX_RECORD_WRITES_PER_RUN - sender.intent_count, 0), deadline)


def _get_candidate_orders(run: RunContext) -> dict[str, str]:
    """Return the creation time by id of each order that may have units to send."""
    deferred_orders = meta.get_value(run.db, DEFERRED_ORDERS_KEY) if run.config.get_order_feeds() else None
    return {**routing.get_due_orders(run.db), **(deferred_orders or {})}


def _update_stale_records(planner: OrderPlanner, limit: int, deadline: float) -> None:
    """Write the local outcomes and refusals to up to `limit` orders, so that a lost database holds none."""
    stale_orders = routing.get_stale_orders(planner.run.db, limit)
    for page in planner.fetch_state_pages(stale_orders):
        for states in iter_batches(page, MAX_RECORDS_PER_REQUEST):
            records = [
                (state.order, state.supplier_orders)
                for state in states
                if state.supplier_orders != state.order.supplier_orders and not state.order.read_error
            ]
            error = planner.write_records(records)
            if error:
                planner.run.log.warning(f"The outcomes of sent orders are recorded later ({error}).")
            else:
                planner.save_states([state.with_record(state.supplier_orders) for state in states])
            if time.monotonic() >= deadline:
                return


class _OrderSender:
    """Sends batches of orders. A supplier whose destination fails is skipped for the rest of the run."""

    def __init__(self, planner: OrderPlanner, stack: ExitStack) -> None:
        self._planner = planner
        self._run = planner.run
        self._stack = stack
        self._file_builder = OrderFileBuilder(planner)
        self._destinations: dict[str, Destination] = {}
        self._errors_by_supplier: dict[str, str] = {}
        self._errors_by_order_and_supplier: dict[tuple[str, str], str] = {}
        self.intent_count = 0

    def get_batch_size(self, states: Sequence[OrderState]) -> int:
        """Return the smallest batch size among the destinations of `states`."""
        suppliers = {
            line.supplier for state in states for line in self._planner.plan_order(state) if line.is_due
        }
        destinations = filter(None, map(self._get_destination, sorted(suppliers)))
        return min((destination.batch_size for destination in destinations), default=MAX_RECORDS_PER_REQUEST)

    def send_batch(self, states: Sequence[OrderState], *, may_retry: bool = True) -> None:
        """Send the due units of `states`, and store the result."""
        planner, db = self._planner, self._run.db
        states = [self._resolve_attempts(state) for state in states]
        attempts_by_order_id = {state.order.id: self._prepare_attempts(state) for state in states}
        attempts = [attempt for attempts in attempts_by_order_id.values() for attempt in attempts]
        new_states = [
            state.with_record(_add_intents(state, attempts_by_order_id[state.order.id])) for state in states
        ]
        records = [
            (state.order, new_state.supplier_orders)
            for state, new_state in zip(states, new_states, strict=True)
            if attempts_by_order_id[state.order.id]
        ]
        error = None
        unstarted_attempts = list(attempts)
        try:
            with open_transaction(db):
                routing.insert_orders(db, [order for order, _ in records])
                for attempt in attempts:
                    routing.save_attempt(db, attempt.delivery.attempt_id, attempt.order_id, SendState.SENDING)
            error = planner.write_records(records)
            if not error:
                self.intent_count += len(records)
                while unstarted_attempts:
                    self._deliver_attempt(unstarted_attempts.pop(0))
        finally:
            for attempt in unstarted_attempts:
                self._abandon_attempt(attempt)
        if not error:
            self._save_results(new_states, states)
        elif may_retry:
            # One changed order fails the whole write, as does a repeat after a lost response.
            page = fetch_orders_by_id(planner.shop, list(attempts_by_order_id))
            for state in planner.load_states(page):
                self.send_batch([state], may_retry=False)
        else:
            self._run.log.error(
                f"Order {states[0].order.name} was not sent, as Shopify did not record the intent ({error})."
            )

    def _save_results(self, new_states: Sequence[OrderState], old_states: Sequence[OrderState]) -> None:
        """Store the orders with the outcomes of their attempts, and why any of them is still pending."""
        db = self._run.db
        outcomes = routing.get_attempt_outcomes(db, [state.order.id for state in new_states])
        self._planner.save_states(
            [
                # Without an attempt, nothing was written to the order.
                old_state
                if new_state.supplier_orders == old_state.supplier_orders
                else new_state.with_outcomes(outcomes)
                for new_state, old_state in zip(new_states, old_states, strict=True)
            ]
        )
        with open_transaction(db):
            for state in new_states:
                for supplier in self._planner.settings:
                    message = self._errors_by_order_and_supplier.get((state.order.id, supplier))
                    if message := message or self._errors_by_supplier.get(supplier):
                        routing.set_pending_message(db, state.order.id, supplier, message)

    def _resolve_attempts(self, state: OrderState) -> OrderState:
        """Return `state` with the outcomes of the attempts that an earlier run has left open."""
        db, order_id = self._run.db, state.order.id
        open_attempts = [item for item in state.supplier_orders if item.state == SendState.SENDING]
        if not open_attempts:
            return state
        outcomes = routing.get_attempt_outcomes(db, [order_id])
        expired_before = clock.get_cutoff(minutes=2 * INTENT_LIFETIME_MINUTES)
        for supplier_order in open_attempts:
            if supplier_order.attempt_id in outcomes or supplier_order.attempted_at < expired_before:
                outcomes[supplier_order.attempt_id] = self._cancel_delivery(supplier_order)
                routing.save_attempt(
                    db, supplier_order.attempt_id, order_id, outcomes[supplier_order.attempt_id]
                )
        return state.with_outcomes(outcomes)

    def _prepare_attempts(self, state: OrderState) -> list[_SendAttempt]:
        attempts = []
        for supplier_order in list_due_supplier_orders(self._planner, state):
            supplier = supplier_order.supplier
            destination = self._get_destination(supplier)
            if destination is None:
                continue
            supplier_order = replace(
                supplier_order,
                state=SendState.SENDING,
                attempt_id=uuid4().hex,
                attempted_at=clock.get_now(),
                earlier_fulfillment_ids=tuple(fulfillment.id for fulfillment in state.order.fulfillments),
                address_digest=state.order.address_digest,
            )
            delivery = self._build_delivery(supplier_order)
            try:
                content = self._file_builder.build_file(state, supplier_order)
                destination.prepare_delivery(delivery)
            except ItemError as error:
                self._record_order_error(state.order.id, supplier_order, error)
            except ShelfsyncError as error:
                self._record_supplier_error(supplier, error)
            else:
                attempts.append(_SendAttempt(state.order.id, supplier_order, delivery, content))
        return attempts

    def _deliver_attempt(self, attempt: _SendAttempt) -> None:
        supplier_order = attempt.supplier_order
        destination = self._get_destination(supplier_order.supplier)
        if destination is None or supplier_order.attempted_at < clock.get_cutoff(
            minutes=INTENT_LIFETIME_MINUTES
        ):
            self._abandon_attempt(attempt)
            return
        outcome = SendState.UNSENT
        try:
            destination.deliver_file(attempt.delivery, attempt.content)
            outcome = SendState.SENT
        except FileRejectedError as error:
            self._record_order_error(attempt.order_id, supplier_order, error)
        except ShelfsyncError as error:
            if not isinstance(error, NotDeliveredError):
                # A failed connection may deliver late replies, so the evidence is read over a new one.
                del self._destinations[supplier_order.supplier]
                outcome = self._cancel_delivery(supplier_order)
            self._record_supplier_error(supplier_order.supplier, error)
        routing.save_attempt(self._run.db, supplier_order.attempt_id, attempt.order_id, outcome)
        if outcome == SendState.SENT:
            self._run.log.info(f"Sent {attempt.delivery.file_name} to {supplier_order.supplier}.")

    def _abandon_attempt(self, attempt: _SendAttempt) -> None:
        """End an attempt whose delivery has not started."""
        routing.save_attempt(self._run.db, attempt.delivery.attempt_id, attempt.order_id, SendState.UNSENT)
        if destination := self._get_destination(attempt.supplier_order.supplier):
            with suppress(ShelfsyncError):
                destination.cancel_delivery(attempt.delivery)

    def _cancel_delivery(self, supplier_order: SupplierOrder) -> SendState:
        """Return the outcome of the latest attempt, or SENDING while its destination cannot be reached."""
        supplier = supplier_order.supplier
        if supplier not in self._planner.settings:
            return SendState.UNKNOWN
        if destination := self._get_destination(supplier):
            try:
                return destination.cancel_delivery(self._build_delivery(supplier_order))
            except ShelfsyncError as error:
                self._record_supplier_error(supplier, error)
        return SendState.SENDING

    def _build_delivery(self, supplier_order: SupplierOrder) -> Delivery:
        file_name = self._planner.settings[supplier_order.supplier].format_file_name(supplier_order.reference)
        return Delivery(supplier_order.reference, file_name, supplier_order.attempt_id)

    def _get_destination(self, supplier: str) -> Destination | None:
        """Return the supplier's destination, connecting on first use, or None once it has failed."""
        if supplier not in self._destinations and supplier not in self._errors_by_supplier:
            home, config = self._run.home, self._run.config
            try:
                self._destinations[supplier] = self._stack.enter_context(
                    open_destination(home, config.get_order_feeds()[supplier], config.shop.timeout_seconds)
                )
            except ShelfsyncError as error:
                self._record_supplier_error(supplier, error)
        return None if supplier in self._errors_by_supplier else self._destinations[supplier]

    def _record_supplier_error(self, supplier: str, error: ShelfsyncError) -> None:
        if supplier not in self._errors_by_supplier:
            self._errors_by_supplier[supplier] = redact_secrets(str(error))
            self._run.log.error(f"Sending orders to {supplier} failed: {error}.", error.exit_code)

    def _record_order_error(self, order_id: str, supplier_order: SupplierOrder, error: ItemError) -> None:
        self._errors_by_order_and_supplier[order_id, supplier_order.supplier] = str(error)
        message = f"{supplier_order.reference} was not sent to {supplier_order.supplier}: {error}."
        self._run.log.error(message, EXIT_ACTION_REQUIRED, alert_key=message)


def _add_intents(state: OrderState, attempts: Sequence[_SendAttempt]) -> tuple[SupplierOrder, ...]:
    supplier_orders = [*state.supplier_orders, *(attempt.supplier_order for attempt in attempts)]
    return tuple({supplier_order.reference: supplier_order for supplier_order in supplier_orders}.values())
