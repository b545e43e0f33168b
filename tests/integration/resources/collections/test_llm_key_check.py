"""The check of the language model's API key in `doctor`."""

import pytest

from support.classification_harness import API_KEY
from support.harness import GROSS_PRICES_TOML
from support.servers.llm_server import build_error_response


@pytest.mark.parametrize(
    ("models_status", "completion_response", "exit_code", "expected_text"),
    [
        (403, build_error_response(400, param="messages", code="empty_array"), 0, "accepted by 127.0.0.1"),
        (401, build_error_response(400, param="messages", code="empty_array"), 0, "accepted by 127.0.0.1"),
        (401, build_error_response(401, code="invalid_api_key"), 2, "refused the key"),
        (403, build_error_response(403, "Missing scopes: model.request"), 2, "refused the key"),
        (403, build_error_response(404, code="model_not_found"), 2, "collections.model"),
    ],
)
def test_key_that_cannot_list_models_is_checked_with_an_empty_completion(
    harness, llm_server, models_status, completion_response, exit_code, expected_text
):
    harness.shop.add_collection("Krimi")
    harness.write_config(
        "sku quantity price title", f'{GROSS_PRICES_TOML}[collections]\nchoices = ["Krimi"]'
    ).write_feed("A;1;5;Faust")
    harness.write_env_file(**harness.sandbox.env, OPENAI_API_KEY=API_KEY, OPENAI_BASE_URL=llm_server.url)
    llm_server.models_response = build_error_response(models_status, "Missing scopes: api.model.read")
    llm_server.completion_handler = lambda request: completion_response
    assert expected_text in harness("doctor", exit_code=exit_code).stdout
    assert [request["messages"] for request in llm_server.requests] == [[]]
