"""Access tokens: the client-credentials grant, and the static token of older apps."""

import secrets
import time

from shelfsync.sandbox.http_server import Request, SandboxResponse
from shelfsync.sandbox.options import Options


class TokenIssuer:
    """Issues and validates access tokens. Expiry uses real time, not the shop's clock."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._expiry_by_token: dict[str, float] = {}

    def handle_token_request(self, request: Request) -> SandboxResponse:
        """Respond to a client-credentials grant. Like Shopify, respond to wrong credentials with HTML."""
        parameters = request.json() or request.parse_form()
        if parameters.get("grant_type") != "client_credentials":
            error = {"error": "unsupported_grant_type", "error_description": "Unknown grant type"}
            return SandboxResponse.json(error, 400)
        if parameters.get("client_id") != self._options.client_id:
            return SandboxResponse.html("400 - Oauth error app_not_installed", 400)
        if parameters.get("client_secret") != self._options.client_secret:
            return SandboxResponse.html("400 - Oauth error invalid_request", 400)
        token = f"sandbox-token-{secrets.token_hex(12)}"
        lifetime_seconds = self._options.token_lifetime_seconds
        self._expiry_by_token[token] = time.time() + lifetime_seconds
        scope = ",".join(sorted(self._options.scopes))
        return SandboxResponse.json({"access_token": token, "scope": scope, "expires_in": lifetime_seconds})

    def is_valid(self, token: str) -> bool:
        """Return whether `token` is the static token, or an issued one that has not expired."""
        return token == self._options.static_token or self._expiry_by_token.get(token, 0) > time.time()

    def expire_token(self, token: str) -> None:
        """Invalidate an issued token. The static token never expires."""
        self._expiry_by_token.pop(token, None)


def build_unauthorized_response() -> SandboxResponse:
    """Return Shopify's HTTP 401 response to an invalid access token."""
    message = "[API] Invalid API key or access token (unrecognized login or wrong password)"
    return SandboxResponse.json({"errors": message}, 401)
