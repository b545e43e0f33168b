"""The settings for reaching a server and reading its files, which feeds, orders and shipments share."""

import re
from typing import Annotated, Literal

from msgspec import Meta, field

from shelfsync.config.section import ConfigSection, NonBlankString, PositiveInt
from shelfsync.core.home import SECRET_REFERENCE_PATTERN

URL_SCHEMES = ("http", "https", "ftp", "ftps", "sftp", "imaps")

# A column header, or a 1-based column number.
ColumnReference = NonBlankString | PositiveInt
Delimiter = Annotated[str, Meta(pattern=r'\A[^\w"\r\n ]\Z')]


class OAuthSettings(ConfigSection, kw_only=True, frozen=True):
    """The OAuth 2.0 client credentials grant."""

    token_url: NonBlankString
    client_id: NonBlankString
    client_secret: NonBlankString
    scope: NonBlankString | None = None
    audience: NonBlankString | None = None


class PaginationSettings(ConfigSection, kw_only=True, frozen=True):
    """How to request the next page. With none of the four methods, the `Link` header is followed."""

    next_url: NonBlankString | None = None
    cursor: NonBlankString | None = None
    cursor_parameter: NonBlankString = "cursor"
    page_parameter: NonBlankString | None = None
    offset_parameter: NonBlankString | None = None
    total: NonBlankString | None = None
    max_pages: PositiveInt = 10_000

    def __post_init__(self) -> None:
        if sum(map(bool, (self.next_url, self.cursor, self.page_parameter, self.offset_parameter))) > 1:
            raise ValueError("set only one of next_url, cursor, page_parameter and offset_parameter")
        if self.cursor_parameter != "cursor" and not self.cursor:
            raise ValueError("cursor_parameter needs cursor, the path of the next cursor in a page")


class MailSettings(ConfigSection, kw_only=True, frozen=True):
    """Which attachments of a mailbox are files of the source."""

    # Each is an address or "@domain".
    senders: Annotated[
        list[Annotated[str, Meta(pattern=r"\A[!-?A-~]*@[A-Za-z0-9.-]+\Z")]], Meta(min_length=1)
    ]
    authserv_id: NonBlankString | None = None
    verify_sender: bool = True
    subject: NonBlankString = "*"
    attachment: NonBlankString | None = None

    def __post_init__(self) -> None:
        if self.verify_sender and not self.authserv_id:
            raise ValueError(
                "authserv_id is missing, and a From header alone can be forged: set it to the first word of "
                'the topmost Authentication-Results header of a received mail, such as "mx.google.com"'
            )
        if self.authserv_id and not self.verify_sender:
            raise ValueError("authserv_id has no effect with verify_sender = false: remove one")


class ConnectionSettings(ConfigSection, kw_only=True, frozen=True):
    """How to log in to a server, and how to verify it."""

    username: str | None = None
    password: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    oauth: OAuthSettings | None = None
    ca_file: str | None = None
    host_key: str | None = None
    key_file: str | None = None

    def validate_address(self, key: str, address: str) -> None:
        """Raise `ValueError` if the scheme of `address` is unknown, or if `password` is a literal."""
        # The messages omit the values, which may contain credentials.
        scheme, separator, _ = address.partition("://")
        if separator and scheme.lower() not in URL_SCHEMES:
            raise ValueError(f"{key} must be a path or start with one of {', '.join(URL_SCHEMES)}")
        if self.password is not None and not SECRET_REFERENCE_PATTERN.fullmatch(self.password):
            raise ValueError('a password belongs in .env: name it here, as in password = "${FEED_PASSWORD}"')
        if self.oauth and not SECRET_REFERENCE_PATTERN.fullmatch(self.oauth.client_secret):
            raise ValueError(
                'oauth.client_secret belongs in .env: name it here, as in "${FEED_CLIENT_SECRET}"'
            )
        if self.oauth and (self.username or "authorization" in map(str.lower, self.headers)):
            raise ValueError("oauth sets the Authorization header: remove username, or that header")
        if self.oauth and not _may_have_scheme(address, "https?"):
            raise ValueError(f"oauth needs an http or https URL as {key}")


class SourceSettings(ConnectionSettings, kw_only=True, frozen=True):
    """Where files are fetched from, and their format."""

    # Empty if `command` is set.
    source: str = ""
    command: Annotated[list[str], Meta(min_length=1)] | None = None
    # False takes a file as complete, whatever it says about further pages.
    pagination: PaginationSettings | bool | None = None
    mail: MailSettings | None = None
    settle_seconds: Annotated[float, Meta(ge=0, le=600)] = 1
    fetch_minutes: Annotated[float, Meta(gt=0, le=1440)] = 30
    max_download_mb: PositiveInt = 2000
    max_unpacked_mb: PositiveInt = 4000

    encoding: str | None = None
    delimiter: Delimiter | None = None
    header: bool | None = None
    decimal: Literal[",", "."] | None = None
    sheet: str | Annotated[list[NonBlankString], Meta(min_length=1)] | None = None
    zip_member: str | None = None
    records: NonBlankString | None = None
    backslash_quotes: bool = False

    def validate_source(self) -> None:
        """Raise `ValueError` unless one of `source` and `command` is set, with settings that apply to it."""
        if not self.source.strip() and not self.command:
            raise ValueError("source is missing: add it, or set command")
        if self.source and self.command:
            raise ValueError("set either source or command")
        self.validate_address("source", self.source)
        if self.pagination is True:
            raise ValueError('pagination must be false or a table, as in { page_parameter = "page" }')
        if self.pagination and not _may_have_scheme(self.source, "https?"):
            raise ValueError("pagination needs an http or https URL as source")
        if self.mail and not _may_have_scheme(self.source, "imaps"):
            raise ValueError("mail needs an imaps URL as source")
        if not self.mail and self.source.strip().lower().startswith("imaps://"):
            raise ValueError(
                'an imaps source needs its senders, as in mail.senders = ["stock@supplier.example"]'
            )


def _may_have_scheme(address: str, scheme_pattern: str) -> bool:
    """Return whether the scheme of `address` matches `scheme_pattern`, or is within a secret reference."""
    return bool(re.match(rf"\s*({scheme_pattern}://|\$\{{)", address, re.IGNORECASE))


class ImageSourceSettings(ConnectionSettings, kw_only=True, frozen=True):
    """The directory or the zip file that has the image files that a feed's rows name."""

    source: NonBlankString

    def __post_init__(self) -> None:
        self.validate_address("source", self.source)


def validate_encoding(encoding: str | None) -> None:
    """Raise `ValueError` if `encoding` is set and is not the name of a text encoding."""
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise ValueError(f'unknown encoding {encoding!r}: use a name like "cp850"') from None
