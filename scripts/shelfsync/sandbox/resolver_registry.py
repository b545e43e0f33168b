"""Registration of resolvers. A field without a resolver reads the key or attribute of the same name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from shelfsync.sandbox.errors import Json
from shelfsync.sandbox.model import Node
from shelfsync.sandbox.options import Options
from shelfsync.sandbox.shop import Shop


class BulkRunner(Protocol):
    """The part of `BulkOperationManager` that resolvers use. Importing the class would be circular."""

    @property
    def operations(self) -> Sequence[Node]: ...

    def stage_upload(self, filename: str, mime_type: str) -> Json: ...

    def start_mutation(self, document_text: str, upload_key: str) -> Node: ...

    def start_query(self, document_text: str) -> Node: ...


@dataclass(slots=True)
class FieldContext:
    """The arguments of one selected field, and the state that its resolver may use."""

    bulk: BulkRunner
    shop: Shop
    options: Options
    now: float
    is_mutation: bool
    args: Json
    idempotency_key: str | None


ResolveFunction = Callable[[Any, FieldContext], Any]
ResolveFunctionT = TypeVar("ResolveFunctionT", bound=ResolveFunction)
InputCostFunction = Callable[[Json], float]


@dataclass(frozen=True, slots=True)
class Resolver:
    """A field's resolve function, the access scope that it requires, and the cost of its input."""

    resolve: ResolveFunction
    scope: str | None
    compute_input_cost: InputCostFunction | None


class ResolverRegistry(dict[str, Resolver]):
    """Resolvers by `Type.field`. A connection's resolver returns all nodes, and the executor paginates."""

    def register(
        self,
        qualified_name: str,
        scope: str | None = None,
        compute_input_cost: InputCostFunction | None = None,
    ) -> Callable[[ResolveFunctionT], ResolveFunctionT]:
        """Return a decorator that registers a function as the resolver of the field `qualified_name`."""

        def add_resolver(resolve: ResolveFunctionT) -> ResolveFunctionT:
            self[qualified_name] = Resolver(resolve, scope, compute_input_cost)
            return resolve

        return add_resolver
