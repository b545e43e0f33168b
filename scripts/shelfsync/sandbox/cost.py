"""Query cost calculation, and the leaky bucket that enforces the rate limit."""

import math
import time
from typing import Any

from shelfsync.sandbox.errors import Json
from shelfsync.sandbox.options import Options
from shelfsync.sandbox.planner import FieldPlan

MAX_QUERY_COST = 1000
MUTATION_COST = 10
CONNECTION_COST = 2
FREE_FIELDS = ("userErrors", "mediaUserErrors", "pageInfo")
# Passed instead of a result to compute the maximum cost, with no null and every page full.
_WORST_CASE = object()


def compute_requested_cost(plan: list[FieldPlan]) -> int:
    """Return the maximum cost of `plan`, which must be available in the bucket before execution."""
    return int(_compute_selection_cost(plan, _WORST_CASE))


def compute_actual_cost(plan: list[FieldPlan], data: Json | None) -> int:
    """Return the cost that is charged for `plan`, given the response's `data`."""
    return int(_compute_selection_cost(plan, data or {}))


def _compute_selection_cost(fields: list[FieldPlan], result: Any) -> float:
    return sum(
        _compute_field_cost(field, result if result is _WORST_CASE else result.get(field.response_key))
        for field in fields
        if field.subfields_by_type and field.name not in FREE_FIELDS
    )


def _compute_field_cost(field: FieldPlan, value: Any) -> float:
    args = field.context.args
    if field.parent_type_name == "Mutation":
        compute_input_cost = field.resolver.compute_input_cost if field.resolver else None
        input_cost = compute_input_cost(args) if compute_input_cost else 0
        return MUTATION_COST + input_cost + _compute_subfield_cost(field, value or {})
    if value is None:
        return 0
    if field.is_connection:
        node_count = args.get("first") or 1
        if value is not _WORST_CASE:
            list_lengths = [len(member) for member in value.values() if isinstance(member, list)]
            node_count = min(node_count, max(list_lengths, default=1))
        multiplier = max(1, int(2 * math.log(max(node_count, 1))))
        return CONNECTION_COST + _compute_subfield_cost(field, _WORST_CASE) * multiplier
    # An edge only wraps its node.
    own_cost = 0 if field.name == "edges" else 1
    multiplier = len(args["ids"]) if "ids" in args and field.context.options.nodes_cost_per_id else 1
    subfield_cost = _compute_subfield_cost(field, _WORST_CASE if isinstance(value, list) else value)
    return multiplier * (own_cost + subfield_cost)


def _compute_subfield_cost(field: FieldPlan, value: Any) -> float:
    """Return the cost of the selections below `field`, for the most expensive of its possible types."""
    return max(_compute_selection_cost(subfields, value) for subfields in field.subfields_by_type.values())


class CostBucket:
    """The leaky bucket of cost points. Callers hold the shop's lock."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._used_points = 0.0
        self._restored_at = time.monotonic()

    def get_available_points(self) -> float:
        """Restore points for the elapsed time, and return the balance."""
        now = time.monotonic()
        restored_points = (now - self._restored_at) * self._options.restore_rate
        self._used_points = max(0.0, min(self._used_points, self._options.bucket_size) - restored_points)
        self._restored_at = now
        return self._options.bucket_size - self._used_points

    def consume_points(self, points: float) -> None:
        """Subtract `points` from the balance."""
        self._used_points = self._options.bucket_size - self.get_available_points() + points

    def build_cost_extension(self, requested_cost: int, actual_cost: int | None) -> Json:
        """Return the `extensions` of a response. `actual_cost` is `None` for a throttled request."""
        throttle_status = {
            "maximumAvailable": float(self._options.bucket_size),
            "currentlyAvailable": int(self.get_available_points()),
            "restoreRate": float(self._options.restore_rate),
        }
        return {
            "cost": {
                "requestedQueryCost": requested_cost,
                "actualQueryCost": actual_cost,
                "throttleStatus": throttle_status,
            }
        }
