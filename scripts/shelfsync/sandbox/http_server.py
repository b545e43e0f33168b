"""The request, response and route types, and the loopback HTTP server."""

from __future__ import annotations

import json
import selectors
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import parse_qsl

from shelfsync.sandbox.errors import Json

TOKEN_HEADER = "x-shopify-access-token"

BackendT = TypeVar("BackendT", contravariant=True)


class DropConnection(Exception):
    """Raise this in a callback or a route handler to close the connection without a response."""


@dataclass(slots=True, eq=False)
class Request:
    """An HTTP request, and afterwards the record of how it was handled. Header names are in lower case."""

    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    sequence_number: int = 0
    route: str = ""
    # From here to `is_throttled`: set for GraphQL requests only.
    operation: str | None = None
    root_fields: tuple[str, ...] = ()
    is_mutation: bool = False
    document: str = field(default="", repr=False)
    variables: Json = field(default_factory=dict, repr=False)
    cost: int = 0
    is_throttled: bool = False
    fault: str | None = None
    status: int | None = None

    def json(self) -> Json:
        """Return the body parsed as a JSON object, or an empty one if it is anything else."""
        try:
            content = json.loads(self.body)
        except ValueError:
            return {}
        return content if isinstance(content, dict) else {}

    def parse_form(self) -> dict[str, str]:
        """Return the fields of a URL-encoded body."""
        return dict(parse_qsl(self.body.decode(errors="replace")))

    def has_operation(self, name: str) -> bool:
        """Return whether `name` is the name of the operation, or of one of its root fields."""
        return name == self.operation or name in self.root_fields


@dataclass(slots=True)
class SandboxResponse:
    """An HTTP response. If `body` is a `Path`, that file is streamed."""

    status: int
    body: bytes | Path = b""
    content_type: str = "text/plain; charset=utf-8"
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, content: Any, status: int = 200) -> SandboxResponse:
        """Return a response with `content` encoded as JSON."""
        return cls(status, json.dumps(content).encode(), "application/json; charset=utf-8")

    @classmethod
    def html(cls, title: str, status: int) -> SandboxResponse:
        """Return a response with a minimal HTML page."""
        document = (
            f"<!DOCTYPE html>\n<html><head><title>{title}</title></head><body><h1>{title}</h1></body></html>"
        )
        return cls(status, document.encode(), "text/html; charset=utf-8")


@dataclass(frozen=True, slots=True)
class Route(Generic[BackendT]):
    """Maps requests whose whole path matches `path_pattern` to `handler`. Faults select routes by `name`."""

    name: str
    method: str
    path_pattern: str
    handler: Callable[[BackendT, Request], SandboxResponse]


class LoopbackServer(ThreadingHTTPServer):
    """An HTTP server on 127.0.0.1 that passes each request to `request_handler`, a thread per connection."""

    request_queue_size = 1024
    # `handle_request` must not block if a pending connection has been reset.
    timeout = 0

    def __init__(self, port: int, request_handler: Callable[[Request], SandboxResponse]) -> None:
        self.request_handler = request_handler
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", port), _ConnectionHandler)

    def start_serving(self) -> None:
        """Accept connections on a background thread until `stop_serving` is called."""
        stop_receiver, self._stop_sender = socket.socketpair()
        self._thread = threading.Thread(target=self._accept_connections, args=(stop_receiver,), daemon=True)
        self._thread.start()

    def stop_serving(self) -> None:
        """Stop accepting connections, and close the open ones."""
        self._stop_sender.send(b"x")
        self._thread.join()
        self._stop_sender.close()
        self.server_close()

    def _accept_connections(self, stop_receiver: socket.socket) -> None:
        # `serve_forever` polls for its shutdown flag, which costs either CPU time or a delay in every test.
        with stop_receiver, selectors.DefaultSelector() as selector:
            selector.register(self, selectors.EVENT_READ)
            selector.register(stop_receiver, selectors.EVENT_READ)
            while all(key.fileobj is self for key, _ in selector.select()):
                self.handle_request()

    def server_bind(self) -> None:
        # `HTTPServer.server_bind` does a reverse DNS lookup, which can take seconds.
        socketserver.TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def server_close(self) -> None:
        super().server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Tests deliberately kill clients in the middle of a request.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _ConnectionHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # Buffered, so that the headers and the body go out in one write and the client wakes up once.
    wbufsize = 65_536
    server: LoopbackServer

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def handle_expect_100(self) -> bool:
        should_continue = super().handle_expect_100()
        self.wfile.flush()
        return should_continue

    def log_message(self, format: str, *args: Any) -> None:
        """Print nothing, because the sandbox records requests."""

    def _serve_request(self) -> None:
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            request = Request(self.command, path, dict(parse_qsl(query)), headers, self._read_body())
            self._send_response(self.server.request_handler(request))
        except DropConnection:
            self.close_connection = True

    do_GET = do_POST = do_PUT = do_DELETE = _serve_request

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self._read_exactly(int(self.headers.get("Content-Length", 0)))
        chunks: list[bytes] = []
        while not chunks or chunks[-1]:
            size = int(self.rfile.readline() or b"0", 16)
            # Each chunk ends with CRLF.
            chunks.append(self._read_exactly(size + 2)[:size])
        return b"".join(chunks)

    def _read_exactly(self, size: int) -> bytes:
        content = self.rfile.read(size)
        if len(content) < size:
            raise DropConnection
        return content

    def _send_response(self, response: SandboxResponse) -> None:
        body = response.body
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        content_length = body.stat().st_size if isinstance(body, Path) else len(body)
        self.send_header("Content-Length", str(content_length))
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        if isinstance(body, Path):
            self.wfile.flush()
            with body.open("rb") as file:
                self.connection.sendfile(file)
        else:
            self.wfile.write(body)
