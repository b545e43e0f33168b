"""Replaces the file references in a mutation's variables with staged uploads, just before it is sent.

The recorded variables keep the references, so a repeated mutation uploads its files again.
"""

from collections.abc import Mapping
from typing import Any

from shelfsync.feeds.image_archive import REFERENCE_PREFIX, ImageArchive
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.mutations import MutationResponse
from shelfsync.shopify.staged_images import UploadRejectedError, upload_images

# The inputs whose values are image sources.
_SOURCE_INPUT_NAMES = ("originalSource", "mediaSrc")


def list_file_references(variables: JsonObject) -> list[str]:
    """Return the distinct file references among the images that a product mutation adds."""
    file_inputs = variables.get("media") or variables.get("files") or ()
    if isinstance(variables.get("input"), dict):
        file_inputs = variables["input"].get("files", ())
    sources = (file_input.get("originalSource", "") for file_input in file_inputs)
    return list(dict.fromkeys(source for source in sources if source.startswith(REFERENCE_PREFIX)))


def stage_image_files(
    shop: ShopifyClient, archive: ImageArchive, variables: JsonObject
) -> JsonObject | MutationResponse:
    """Upload the files of `variables` and return the variables to send, or else a response with the error."""
    references = list_file_references(variables)
    if not references:
        return variables
    try:
        urls = upload_images(shop, list(map(archive.get_path, references)))
    except (UploadRejectedError, FileNotFoundError) as error:
        return MutationResponse(None, [{"field": ["files"], "message": f"An image upload failed: {error}"}])
    staged_variables: JsonObject = _replace_sources(variables, dict(zip(references, urls, strict=True)))
    return staged_variables


def _replace_sources(value: Any, urls_by_reference: Mapping[str, str], input_name: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _replace_sources(item, urls_by_reference, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_replace_sources(item, urls_by_reference, input_name) for item in value]
    return urls_by_reference.get(value, value) if input_name in _SOURCE_INPUT_NAMES else value
