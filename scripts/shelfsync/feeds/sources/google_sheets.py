"""Converts Google Sheets links to download URLs."""

import re
from collections.abc import Mapping

from shelfsync.core.errors import ShelfsyncError

SHEETS_URL_PREFIX = "https://docs.google.com/spreadsheets/"
_SHEETS_URL_PATTERN = re.compile(
    r"(https://docs\.google\.com/spreadsheets)(?:/u/\d+)?(/d/(?:e/)?[\w-]+)"
    r"(?:/(?:edit|view|preview|htmlview|pubhtml)?)?([?#].*)?"
)


def convert_to_csv_export_url(address: str) -> str:
    """Return the CSV export URL for a Google Sheets link, and any other `address` unchanged.

    A link copied from the browser or the share dialog points to an HTML page.
    """
    match = _SHEETS_URL_PATTERN.fullmatch(address)
    if match is None:
        return address
    base_url, document_path, query_and_fragment = match.groups("")
    endpoint = "pub?output=csv" if document_path.startswith("/d/e/") else "export?format=csv"
    sheet_ids = re.findall(r"[?&#]gid=(\d+)", query_and_fragment)
    sheet_parameter = f"&gid={sheet_ids[-1]}" if sheet_ids else ""
    return f"{base_url}{document_path}/{endpoint}{sheet_parameter}"


def validate_sheet_access(address: str, status_code: int, headers: Mapping[str, str]) -> None:
    """Raise `ShelfsyncError` if `address` is a Google Sheet, and the response asks for a login."""
    is_sign_in_page = status_code == 200 and headers.get("Content-Type", "").startswith("text/html")
    if address.startswith(SHEETS_URL_PREFIX) and (status_code in (401, 403) or is_sign_in_page):
        raise ShelfsyncError(
            'the Google Sheet is private: under Share, set General access to "Anyone with the link", '
            "or fetch it with a command such as rclone"
        )
