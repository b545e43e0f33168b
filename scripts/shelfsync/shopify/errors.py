"""The exception types of the Shopify client, and the interpretation of Shopify's error responses."""

import re
from itertools import pairwise
from typing import Any

from shelfsync.core.errors import ShelfsyncError, TransientError
from shelfsync.core.redaction import redact_secrets

JsonObject = dict[str, Any]

ORDERS_SCOPE = "read_orders"
REQUIRED_SCOPES = ("write_products", "write_inventory", "write_publications", "read_locations", ORDERS_SCOPE)
TOO_MANY_REQUESTS = "TOO_MANY_REQUESTS"
CHANGE_FROM_QUANTITY_STALE = "CHANGE_FROM_QUANTITY_STALE"
_ROW_LIST_FIELDS = ("quantities", "variants", "selectionsToAdd", "selectionsToRemove")
BULK_ACCESS_REMEDY = (
    "switch on bulk queries and bulk mutations for the app in the partner account that made it "
    "(Shopify switches each off after 31 days without use), or create the app in the shop's own organisation"
)
SCOPE_REMEDY = (
    "in the Dev Dashboard, release a version of the app with that access, and approve it in the shop"
)
_ACCESS_REQUESTS_PAGE = "in the Dev Dashboard, under the app's Settings > Access requests"
# A denial of protected customer data has the same code as a missing scope. Only the message differs.
_CUSTOMER_DATA_DENIAL = re.compile(
    r"not approved to (?:access|use)|protected[ -]customer[ -]data", re.IGNORECASE
)
_PERSONAL_DATA_DENIAL = re.compile(
    r"not approved to (?:access the Customer object|use the \S+ field)", re.IGNORECASE
)

FATAL_STATUS_MESSAGES = {
    400: "the request was malformed: upgrade shelfsync",
    401: "the credentials are invalid: check them in .env",
    402: "the shop is frozen: pay Shopify's bill",
    403: f"access is denied: check that the app has the scopes {', '.join(REQUIRED_SCOPES)}",
    404: "the shop does not exist: check SHOPIFY_STORE",
    423: "the shop is locked: contact Shopify's support",
    430: "Shopify classified the requests as malicious: pause cron for some hours",
}


class FatalApiError(ShelfsyncError):
    """The request did not run, and retrying cannot succeed until an operator acts."""


class AccessDeniedError(FatalApiError):
    """The app may not use this part of the API. Other requests still work.

    The subclasses are the known causes. Each message names the remedy.
    """


class MissingScopeError(AccessDeniedError):
    """The app lacks `required_access`, which names one or more access scopes."""

    def __init__(self, required_access: str) -> None:
        super().__init__(f"Shopify denied access, because the app lacks {required_access}: {SCOPE_REMEDY}.")


class CustomerDataDeniedError(AccessDeniedError):
    """The app lacks level 1 of protected customer data, without which it can read no order."""

    def __init__(self, shopify_message: str) -> None:
        super().__init__(
            "Shopify denied access to orders, because the app lacks level 1 of protected customer data: "
            f"switch it on {_ACCESS_REQUESTS_PAGE}. Adding a scope does not grant it. "
            f"(Shopify: {shopify_message})"
        )


class PersonalDataDeniedError(AccessDeniedError):
    """The app lacks level 2 of protected customer data. Orders can be read without the personal fields."""

    def __init__(self, shopify_message: str) -> None:
        super().__init__(
            "Shopify denied access to a customer's name, address, phone or e-mail, because the app lacks "
            f"level 2 of protected customer data: request it {_ACCESS_REQUESTS_PAGE}. "
            f"(Shopify: {shopify_message})"
        )


class BulkAccessDeniedError(ShelfsyncError):
    """Shopify denies the bulk operation. Direct requests may still be allowed."""


class NoResponseError(TransientError):
    """No usable response arrived, so the request may or may not have run."""


class UnknownOutcomeError(ShelfsyncError):
    """No usable response arrived for a request that is not idempotent."""


class RateLimitError(TransientError):
    """Shopify throttled the request, which did not run."""


def get_error_code(error: JsonObject) -> str:
    """Return the code of a top-level error or a user error, or "" if it has none."""
    return str(error.get("code") or (error.get("extensions") or {}).get("code") or "")


def is_max_cost_exceeded(body: JsonObject) -> bool:
    """Return whether the response `body` says that the request exceeds the cost limit for one request."""
    return any(get_error_code(error) == "MAX_COST_EXCEEDED" for error in body.get("errors") or ())


def get_error_row_indexes(error: JsonObject) -> list[int]:
    """Return the indexes in the mutation's input list that the `field` path of a user error names."""
    path_pairs = pairwise(map(str, error.get("field") or ()))
    return [int(index) for name, index in path_pairs if name in _ROW_LIST_FIELDS and index.isdecimal()]


def format_errors(errors: list[JsonObject]) -> str:
    """Join the distinct messages of `errors`."""
    messages = dict.fromkeys(str(error.get("message") or get_error_code(error)) for error in errors)
    return redact_secrets("; ".join(messages))


def raise_on_fatal_errors(errors: list[JsonObject]) -> None:
    """Raise `FatalApiError` if the top-level `errors` report denied access or an inactive shop."""
    if any(get_error_code(error) == "SHOP_INACTIVE" for error in errors):
        raise FatalApiError("The shop is not active: reopen it in Shopify's admin.")
    denials = [_build_access_error(error) for error in errors if get_error_code(error) == "ACCESS_DENIED"]
    if denials:
        # A caller may retry without personal fields, so that denial must not hide another.
        raise min(denials, key=lambda denial: isinstance(denial, PersonalDataDeniedError))


def _build_access_error(error: JsonObject) -> AccessDeniedError:
    """Return the exception for the cause of a top-level error with the code `ACCESS_DENIED`."""
    message = format_errors([error])
    if _PERSONAL_DATA_DENIAL.search(message):
        return PersonalDataDeniedError(message)
    if _CUSTOMER_DATA_DENIAL.search(message) and "access scope" not in message:
        return CustomerDataDeniedError(message)
    required_access = (error.get("extensions") or {}).get("requiredAccess")
    if required_access:
        return MissingScopeError(str(required_access).removesuffix("."))
    return AccessDeniedError(
        f"Shopify denied access ({message}). The app needs the scopes {', '.join(REQUIRED_SCOPES)}, "
        "and level 1 of protected customer data: `shelfsync doctor` shows what is missing."
    )
