"""Sends chat-completion requests, and maps the API's errors to shelfsync's.

Import this module lazily: `openai` takes a second to load.
"""

from typing import Any, NamedTuple

import msgspec
import openai

from shelfsync.config.collections import CollectionsConfig
from shelfsync.core.errors import ConfigError, ShelfsyncError, TransientError
from shelfsync.core.retries import build_retrier, parse_retry_after
from shelfsync.resources.collections.llm.request import LlmEndpoint
from shelfsync.resources.collections.llm.response_parser import ClassificationFailure
from shelfsync.resources.collections.llm.usage import TokenUsage

MAX_ATTEMPTS = 4
_CONNECT_TIMEOUT_SECONDS = 10
_MAX_QUOTE_LENGTH = 300
_OUT_OF_CREDIT_CODES = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "spend_limit_exceeded",
)
_BASE_URL_REMEDY = "Check collections.base_url or OPENAI_BASE_URL."

CONTEXT_SIZE_EXCEEDED = ClassificationFailure("the server's context size was exceeded, so increase it")
_EMPTY_RESPONSE = ClassificationFailure("the response is empty")


class CompletionResult(NamedTuple):
    """The text of a completion, or the reason why it has none."""

    text: str | ClassificationFailure
    model_name: str
    token_usage: TokenUsage


# The parts of OpenAI's response format that are used. The `openai` package does not validate responses,
# and other servers omit many fields.
class _CompletionMessage(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _CompletionChoice(msgspec.Struct):
    message: _CompletionMessage
    finish_reason: str | None = None


class _PromptTokensDetails(msgspec.Struct):
    cached_tokens: int | None = None


class _CompletionUsage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptTokensDetails | None = None


class _Completion(msgspec.Struct):
    choices: list[_CompletionChoice]
    model: str | None = None
    usage: _CompletionUsage | None = None


class LlmClient:
    """A client for OpenAI, or for a server with a compatible chat-completions API."""

    def __init__(self, settings: CollectionsConfig, endpoint: LlmEndpoint) -> None:
        self._settings = settings
        self._host = endpoint.host
        self._openai = openai.OpenAI(
            api_key=endpoint.api_key,
            base_url=endpoint.base_url,
            timeout=openai.Timeout(settings.timeout_seconds, connect=_CONNECT_TIMEOUT_SECONDS),
            # The package's own retries would also repeat a request that failed for lack of credit.
            max_retries=0,
        )

    def close(self) -> None:
        """Close the HTTP connections."""
        self._openai.close()

    def fetch_model_names(self) -> list[str]:
        """Return the models that the API key may use, without a billed request.

        A restricted key may have access to a model but not to the model list. The result is then just the
        configured model.
        """
        try:
            return [model.id for model in self._openai.models.list()]
        except (openai.AuthenticationError, openai.PermissionDeniedError):
            self._verify_model_access()
            return [self._settings.model]
        except openai.APIStatusError as error:
            self._handle_status_error(error)
            raise ShelfsyncError(f"{self._host} returned no model list. {_BASE_URL_REMEDY}") from None
        except (openai.APIError, AttributeError):
            raise ShelfsyncError(f"Cannot list the models at {self._host}. {_BASE_URL_REMEDY}") from None

    def request_completion(self, body: dict[str, Any]) -> CompletionResult:
        """Send a request, with up to `MAX_ATTEMPTS` attempts on transient errors.

        Raise `ShelfsyncError` if a request for other books would fail too.
        """
        return build_retrier(self._settings.first_retry_seconds, MAX_ATTEMPTS)(self._send_request, body)

    def _verify_model_access(self) -> None:
        """Raise if the server rejects the key or the model. A request without messages is not billed."""
        self._send_request({"model": self._settings.model, "messages": []})

    def _send_request(self, body: dict[str, Any]) -> CompletionResult:
        try:
            response = self._openai.chat.completions.with_raw_response.create(**body)
            completion = msgspec.json.decode(response.content, type=_Completion)
        except openai.APITimeoutError:
            raise TransientError(
                f"The request to the model at {self._host} timed out after "
                f"{self._settings.timeout_seconds:g} seconds. Increase collections.timeout_seconds, "
                "or decrease collections.books_per_request."
            ) from None
        except openai.APIConnectionError as error:
            raise TransientError(
                f"Cannot reach the model at {self._host} ({error.__cause__}). Check that the server is "
                "running, and collections.base_url or OPENAI_BASE_URL."
            ) from None
        except openai.APIStatusError as error:
            failure = self._handle_status_error(error)
            return CompletionResult(failure, self._settings.model, TokenUsage(request_count=1))
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise TransientError(f"{self._host} returned no chat completion. {_BASE_URL_REMEDY}") from None
        model_name = completion.model or self._settings.model
        return CompletionResult(_extract_text(completion), model_name, _extract_token_usage(completion))

    def _handle_status_error(self, error: openai.APIStatusError) -> ClassificationFailure:
        """Return a failure if the books in the request may have caused `error`. Otherwise raise."""
        status_code = error.status_code
        message = error.body.get("message") if isinstance(error.body, dict) else error.body
        detail = f"HTTP {status_code}: {str(message or 'no reason given')[:_MAX_QUOTE_LENGTH]}"
        if status_code == 402 or any(code in f"{error.type} {error.code}" for code in _OUT_OF_CREDIT_CODES):
            raise ShelfsyncError(f"The account at {self._host} is out of credit ({detail}). Add credit.")
        if status_code in (401, 403):
            raise ConfigError(f"{self._host} refused the key ({detail}). Check OPENAI_API_KEY.")
        # llama.cpp reports this as a server error, but a retry of the same request would fail again.
        if status_code == 500 and "context size" in detail.casefold():
            return CONTEXT_SIZE_EXCEEDED
        if status_code in (408, 409, 429) or status_code >= 500:
            raise TransientError(
                f"The model at {self._host} is busy or failing ({detail}). The next run retries.",
                parse_retry_after(error.response.headers),
            )
        if status_code not in (400, 413, 422) or error.code == "model_not_found":
            raise ConfigError(
                f"{self._host} does not serve model {self._settings.model} ({detail}). "
                "Check collections.model, and collections.base_url or OPENAI_BASE_URL."
            )
        if error.param and not str(error.param).startswith(("messages", "prompt", "input")):
            raise ConfigError(
                f"{self._host} refused the parameter {error.param} ({detail}). "
                "Change its setting in [collections]."
            )
        return ClassificationFailure(f"the request was rejected ({detail})")


def _extract_text(completion: _Completion) -> str | ClassificationFailure:
    """Return the text of the first choice, or a failure if it is empty, refused or truncated."""
    if not completion.choices:
        return _EMPTY_RESPONSE
    choice = completion.choices[0]
    if choice.message.refusal:
        return ClassificationFailure(f"the model refused: {choice.message.refusal[:_MAX_QUOTE_LENGTH]}")
    if choice.finish_reason == "content_filter":
        return ClassificationFailure("a content filter stopped the response")
    if choice.finish_reason == "length":
        return ClassificationFailure(
            "the response was truncated by collections.max_reply_tokens or the server's context size"
        )
    return choice.message.content or _EMPTY_RESPONSE


def _extract_token_usage(completion: _Completion) -> TokenUsage:
    usage = completion.usage or _CompletionUsage()
    details = usage.prompt_tokens_details or _PromptTokensDetails()
    return TokenUsage(
        request_count=1,
        input_tokens=usage.prompt_tokens or 0,
        cached_tokens=details.cached_tokens or 0,
        output_tokens=usage.completion_tokens or 0,
    )
