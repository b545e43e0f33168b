"""A denial of access raises the exception type of its cause, with the matching remedy."""

import pytest

from shelfsync.shopify.errors import (
    AccessDeniedError,
    CustomerDataDeniedError,
    MissingScopeError,
    PersonalDataDeniedError,
    raise_on_fatal_errors,
)

DOCS_HINT = "See https://shopify.dev/docs/apps/launch/protected-customer-data for more details."


def build_denial(message, **extensions):
    return {"message": message, "extensions": {"code": "ACCESS_DENIED", **extensions}}


SCOPE_DENIAL = build_denial("Access denied for orders field.", requiredAccess="`read_orders` access scope.")
ORDER_DENIAL = build_denial(f"This app is not approved to access the Order object. {DOCS_HINT}")
CUSTOMER_DENIAL = build_denial(f"This app is not approved to access the Customer object. {DOCS_HINT}")
EMAIL_DENIAL = build_denial(f"This app is not approved to use the email field. {DOCS_HINT}")


@pytest.mark.parametrize(
    ("errors", "expected_type", "expected_texts"),
    [
        ([SCOPE_DENIAL], MissingScopeError, ["read_orders", "release a version"]),
        ([ORDER_DENIAL], CustomerDataDeniedError, ["level 1", "Access requests"]),
        (
            [build_denial(ORDER_DENIAL["message"], requiredAccess="Approval")],
            CustomerDataDeniedError,
            ["level 1"],
        ),
        ([CUSTOMER_DENIAL], PersonalDataDeniedError, ["level 2", "Access requests"]),
        ([EMAIL_DENIAL], PersonalDataDeniedError, ["level 2"]),
        ([EMAIL_DENIAL, ORDER_DENIAL], CustomerDataDeniedError, ["level 1"]),
        ([build_denial("Denied.")], AccessDeniedError, ["Denied.", "read_orders", "level 1", "doctor"]),
    ],
)
def test_a_denial_names_its_cause_and_remedy(errors, expected_type, expected_texts):
    with pytest.raises(AccessDeniedError) as raised:
        raise_on_fatal_errors(errors)

    assert raised.type is expected_type
    assert [text for text in expected_texts if text not in str(raised.value)] == []
