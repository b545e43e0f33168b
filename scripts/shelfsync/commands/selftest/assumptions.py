"""Defines, registers and runs a check of one assumption about Shopify."""

from collections.abc import Callable
from typing import NamedTuple

from shelfsync.commands.selftest.context import CheckFailedError, CheckSkippedError, SelftestContext
from shelfsync.commands.selftest.mutation_senders import MutationFailedError, MutationSender
from shelfsync.core.errors import ConfigError
from shelfsync.shopify.errors import AccessDeniedError, BulkAccessDeniedError

CheckFunction = Callable[[SelftestContext], bool]
MutationCheckFunction = Callable[[SelftestContext, MutationSender], bool]


class AssumptionCheck(NamedTuple):
    """An assumption, and the function that returns whether it is true of the shop."""

    assumption: str
    check_function: CheckFunction
    # The consequence if the assumption is false. Empty if the sync handles both outcomes.
    failure_impact: str


class AssumptionResult(NamedTuple):
    """The outcome of a check. `note` has Shopify's error, or the reason for skipping it."""

    check: AssumptionCheck
    # None if the check was skipped.
    is_confirmed: bool | None
    note: str = ""

    @property
    def is_failure(self) -> bool:
        """Whether an assumption that the sync requires is false."""
        return self.is_confirmed is False and bool(self.check.failure_impact)


class CheckRegistry(list[AssumptionCheck]):
    """Checks in execution order. Each may rely on the shop state that the earlier ones leave."""

    def register_check(
        self, assumption: str, failure_impact: str = ""
    ) -> Callable[[CheckFunction], CheckFunction]:
        """Return a decorator that registers a check of `assumption`."""

        def register_function(function: CheckFunction) -> CheckFunction:
            self.append(AssumptionCheck(assumption, function, failure_impact))
            return function

        return register_function

    def register_direct_and_bulk(
        self, assumption: str, failure_impact: str
    ) -> Callable[[MutationCheckFunction], MutationCheckFunction]:
        """Return a decorator that registers a check twice: with the direct sender, then the bulk sender."""

        def register_function(function: MutationCheckFunction) -> MutationCheckFunction:
            register_direct = self.register_check(assumption, failure_impact)
            register_direct(lambda context: function(context, context.direct_sender))
            register_bulk = self.register_check(f"{assumption}, in bulk", failure_impact)
            register_bulk(lambda context: function(context, context.bulk_sender))
            return function

        return register_function


def run_check(check: AssumptionCheck, context: SelftestContext) -> AssumptionResult:
    """Run `check`. A missing precondition or permission skips it."""
    try:
        return AssumptionResult(check, check.check_function(context))
    except CheckFailedError as error:
        return AssumptionResult(check, False, str(error))
    except MutationFailedError as error:
        # An optional check catches the error that it tests for, so this one is unrelated: skip the check.
        return AssumptionResult(check, False if check.failure_impact else None, f"Shopify's error: {error}")
    except (CheckSkippedError, AccessDeniedError, BulkAccessDeniedError, ConfigError) as error:
        return AssumptionResult(check, None, str(error))
