"""The storage service for staged uploads and bulk results.

At Shopify it is a third-party host, so a request that carries the shop's access token is rejected.
"""

import re
import secrets
import tempfile
import uuid
from pathlib import Path

from shelfsync.sandbox.errors import Json
from shelfsync.sandbox.http_server import TOKEN_HEADER, Request, SandboxResponse
from shelfsync.sandbox.options import Options

MAX_IMAGE_BYTES = 20 << 20
_LEAKED_TOKEN_MESSAGE = "The shop's token was sent to the storage host."


class BulkStorage:
    """Keeps uploads and results in a temporary directory. `uploads` maps each upload's key to its file."""

    def __init__(self, base_url: str, options: Options) -> None:
        self.uploads: dict[str, Path] = {}
        self._options = options
        self._base_url = base_url
        self._directory = tempfile.TemporaryDirectory(prefix="shelfsync-sandbox-")
        self._staged_parameters_by_key: dict[str, dict[str, str]] = {}

    def get_path(self, filename: str) -> Path:
        """Return the path of `filename` in the storage directory."""
        return Path(self._directory.name, filename)

    def build_result_url(self, path: Path) -> str:
        """Return the download URL of the result file `path`."""
        return f"{self._base_url}/storage/results/{path.name}?Signature=sandbox"

    def stage_upload(self, filename: str, mime_type: str) -> Json:
        """Return a new upload target: its URL, and the form parameters that the upload must repeat."""
        is_image = mime_type.startswith("image/")
        key = f"tmp/{'products' if is_image else 'bulk'}/{uuid.uuid4()}/{filename}"
        parameters = {
            "Content-Type": mime_type,
            "success_action_status": "201",
            "acl": "private",
            "key": key,
            "x-goog-signature": secrets.token_hex(16),
            "policy": secrets.token_hex(16),
        }
        self._staged_parameters_by_key[key] = parameters
        url = f"{self._base_url}/storage/uploads"
        return {
            "url": url,
            "resourceUrl": f"{url}/{key}" if is_image else url,
            "parameters": [{"name": name, "value": value} for name, value in parameters.items()],
        }

    def handle_upload(self, request: Request) -> SandboxResponse:
        """Store the file of a multipart form whose other fields are the staged parameters."""
        if _has_credentials(request):
            return _build_error_response(400, _LEAKED_TOKEN_MESSAGE)
        form_fields = _parse_multipart_form(request)
        if list(form_fields)[-1:] != ["file"]:
            return _build_error_response(400, "The file must be the last field of the form.")
        content = form_fields.pop("file")
        parameters = {name: value.decode(errors="replace") for name, value in form_fields.items()}
        if parameters != self._staged_parameters_by_key.get(parameters.get("key", "")):
            return _build_error_response(403, "The form does not have the parameters that were staged.")
        is_image = parameters["Content-Type"].startswith("image/")
        if len(content) > (MAX_IMAGE_BYTES if is_image else self._options.max_bulk_file_bytes):
            return _build_error_response(400, "EntityTooLarge: the upload is larger than the maximum size.")
        path = self.get_path(f"upload-{uuid.uuid4()}")
        path.write_bytes(content)
        self.uploads[parameters["key"]] = path
        return SandboxResponse(201, b"<PostResponse></PostResponse>", "application/xml")

    def handle_download(self, request: Request) -> SandboxResponse:
        """Respond with the result file that the request's path names."""
        if _has_credentials(request):
            return _build_error_response(400, _LEAKED_TOKEN_MESSAGE)
        path = self.get_path(request.path.rpartition("/")[2])
        if not path.exists():
            return _build_error_response(400, "ExpiredToken: the link is no longer valid.")
        return SandboxResponse(200, path, "application/jsonl")

    def delete_files(self) -> None:
        """Delete the storage directory."""
        self._directory.cleanup()


def _has_credentials(request: Request) -> bool:
    return TOKEN_HEADER in request.headers or "authorization" in request.headers


def _build_error_response(status: int, message: str) -> SandboxResponse:
    return SandboxResponse(status, f"<Error><Message>{message}</Message></Error>".encode(), "application/xml")


def _parse_multipart_form(request: Request) -> dict[str, bytes]:
    boundary_match = re.search(r'boundary="?([^";]+)', request.headers.get("content-type", ""))
    if not boundary_match:
        return {}
    form_fields = {}
    for part in request.body.split(b"--" + boundary_match[1].encode())[1:-1]:
        headers, _, content = part.partition(b"\r\n\r\n")
        name_match = re.search(rb'\bname="([^"]*)"', headers)
        if name_match:
            form_fields[name_match[1].decode(errors="replace")] = content.removesuffix(b"\r\n")
    return form_fields
