"""Uploads image files to Shopify's staging storage."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from shelfsync.core.errors import ShelfsyncError
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import format_errors
from shelfsync.shopify.mutations import send_mutations


class UploadRejectedError(ShelfsyncError):
    """Shopify has rejected a file, so repeating the upload would not help."""


def upload_images(shop: ShopifyClient, paths: Sequence[Path]) -> list[str]:
    """Upload the files, and return for each a URL that is valid as an `originalSource`."""
    upload_inputs = [
        {"resource": "IMAGE", "filename": path.name, "mimeType": _get_mime_type(path), "httpMethod": "POST"}
        for path in paths
    ]
    (response,) = send_mutations(shop, "ImagesStage", [{"input": upload_inputs}])
    if response.errors or not response.payload:
        error_type = UploadRejectedError if response.payload else ShelfsyncError
        raise error_type(f"Shopify returned no upload URL for an image: {format_errors(response.errors)}")
    targets = response.payload["stagedTargets"]
    for path, target in zip(paths, targets, strict=True):
        form_fields = {parameter["name"]: parameter["value"] for parameter in target["parameters"]}
        files = {"file": (path.name, path.read_bytes(), _get_mime_type(path))}
        status_code = shop.call_with_retries(
            partial(shop.transport.send_request, "POST", target["url"], data=form_fields, files=files)
        ).status_code
        if status_code >= 300:
            raise UploadRejectedError(f"the storage service responded to {path.name} with HTTP {status_code}")
    return [target["resourceUrl"] for target in targets]


def _get_mime_type(path: Path) -> str:
    return "image/jpeg" if path.suffix == ".jpg" else f"image/{path.suffix[1:]}"
