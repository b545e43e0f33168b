"""The errors of a request with aliases are attributed to the right mutations."""

from shelfsync.shopify.errors import get_error_row_indexes
from shelfsync.shopify.mutations import parse_mutation_response


def test_an_alias_gets_its_own_errors_and_pathless_ones_only_without_a_payload():
    user_error = {"message": "invalid"}
    alias_error = {"message": "failed", "path": ["m1"]}
    pathless_error = {"message": "timeout"}
    data = {"m0": {"userErrors": [user_error]}, "m1": None, "m2": None}
    body = {"data": data, "errors": [alias_error, pathless_error]}

    assert [parse_mutation_response(body, alias).errors for alias in data] == [
        [user_error],
        [alias_error, pathless_error],
        [pathless_error],
    ]


def test_row_indexes_come_only_from_lists_of_rows():
    assert get_error_row_indexes({"field": ["input", "variants", "3", "optionValues", "0"]}) == [3]
    assert get_error_row_indexes({"field": None}) == []
