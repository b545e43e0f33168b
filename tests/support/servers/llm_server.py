"""A fake chat-completions server on loopback, and builders for its responses."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

JsonBody = dict[str, Any]


class LlmResponse(NamedTuple):
    """An HTTP response. A `body` of type str is sent as HTML."""

    body: JsonBody | str
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()


def parse_request_books(request: JsonBody) -> list[JsonBody]:
    return [json.loads(line) for line in request["messages"][1]["content"].split("\n")]


def parse_request_titles(request: JsonBody) -> list[str]:
    return [book["title"] for book in parse_request_books(request)]


def classify_by_category(request: JsonBody) -> list[JsonBody]:
    """Return the correct answers. Tests put a book's collections in its category, separated by |."""
    return [
        {"id": book["id"], "collections": book.get("category", "NO_MATCH").split("|")}
        for book in parse_request_books(request)
    ]


def build_text_response(
    content: str | None, finish_reason: str = "stop", refusal: str | None = None
) -> LlmResponse:
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return LlmResponse(
        {
            "model": "test-model-1",
            "choices": [{"index": 0, "finish_reason": finish_reason, "message": message}],
            "usage": {
                "prompt_tokens": 1000,
                "completion_tokens": 50,
                "prompt_tokens_details": {"cached_tokens": 400},
            },
        }
    )


def build_classification_response(answers: list[JsonBody], finish_reason: str = "stop") -> LlmResponse:
    return build_text_response(json.dumps({"books": answers}), finish_reason)


def build_correct_response(request: JsonBody) -> LlmResponse:
    return build_classification_response(classify_by_category(request))


def build_error_response(status: int, message: str = "No.", **fields: str) -> LlmResponse:
    return LlmResponse({"error": {"message": message, **fields}}, status)


class FakeLlmServer(ThreadingHTTPServer):
    """Records each completion request in `requests`, and responds with `completion_handler`."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests: list[JsonBody] = []
        self.models_response = LlmResponse({"data": [{"id": "test-model-1"}]})
        self.completion_handler: Callable[[JsonBody], LlmResponse] = build_correct_response
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class _RequestHandler(BaseHTTPRequestHandler):
    server: FakeLlmServer

    def do_GET(self) -> None:
        self._write_response(self.server.models_response)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        if self.path == "/v1/chat/completions":
            self._write_response(self.server.completion_handler(request))
        else:
            self._write_response(build_error_response(404))

    def _write_response(self, response: LlmResponse) -> None:
        is_json = isinstance(response.body, dict)
        payload = (json.dumps(response.body) if is_json else str(response.body)).encode()
        # The client may have timed out and disconnected.
        with suppress(ConnectionError):
            self.send_response(response.status)
            self.send_header("Content-Type", "application/json" if is_json else "text/html")
            self.send_header("Content-Length", str(len(payload)))
            for name, value in response.headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, format: str, *args: Any) -> None:
        """Suppress the access log."""
