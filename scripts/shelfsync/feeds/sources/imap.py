"""Downloads attachments from a mailbox over IMAP with TLS. The mailbox is opened read-only."""

import base64
import imaplib
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email import message_from_bytes, policy
from email.errors import CloseBoundaryNotFoundDefect, InvalidBase64LengthDefect, MessageError
from email.header import decode_header, make_header
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from shelfsync.config.sources import MailSettings
from shelfsync.core.errors import InvalidFeedError, ShelfsyncError, TransientError
from shelfsync.core.hashing import compute_feed_fingerprint
from shelfsync.feeds.archive import BYTES_PER_MEGABYTE
from shelfsync.feeds.sources.base import FeedDownload, FeedSource
from shelfsync.feeds.sources.mail_senders import describe_authentication_failure, get_allowed_sender

# A message is parsed in memory.
MAX_MESSAGE_MB = 75
# How far before the last fetched message a delayed file of changes is still fetched.
LATE_MESSAGE_SECONDS = 7 * 86_400

_TRUNCATION_DEFECTS = (CloseBoundaryNotFoundDefect, InvalidBase64LengthDefect)
_HEADER_BATCH_SIZE = 200
_HEADER_QUERY = (
    "(UID INTERNALDATE BODY.PEEK[HEADER.FIELDS (FROM DATE SUBJECT MESSAGE-ID AUTHENTICATION-RESULTS)])"
)
_FEED_EXTENSIONS = (
    "csv",
    "tsv",
    "txt",
    "dat",
    "xml",
    "onx",
    "json",
    "jsonl",
    "xls",
    "xlsx",
    "ods",
    "zip",
    "gz",
)


class _Mail(NamedTuple):
    """A message whose From and Subject match the settings. Sorts from oldest to newest."""

    # The earlier of the Date header and the arrival, so that an old mail that is sent again stays old.
    timestamp: int
    uid: int
    # "TIMESTAMP:FINGERPRINT", which outlasts a renumbering of the mailbox.
    version_entry: str
    # Why the sender is not confirmed.
    rejection: str | None


class _Connection(imaplib.IMAP4_SSL):
    def read(self, size: int) -> bytes:
        """Read a literal of `size` bytes, unless it exceeds `MAX_MESSAGE_MB`."""
        if size > MAX_MESSAGE_MB * BYTES_PER_MEGABYTE:
            raise InvalidFeedError(f"a mail is over {MAX_MESSAGE_MB} MB: move it out of the mailbox")
        return super().read(size)


def iter_downloads(source: FeedSource, version: list[str]) -> Iterator[FeedDownload]:
    """Yield the newest attachment if it is new or, for a `changes_only` feed, all new ones, oldest first.

    `version` has the `version_entry` of each recently fetched mail.
    """
    settings, is_series = source.feed.mail, source.feed.changes_only
    assert settings, "the feed has no mail settings"
    last_timestamp = max(map(_get_entry_timestamp, version), default=0)
    min_timestamp = max(last_timestamp - LATE_MESSAGE_SECONDS, 0) if is_series else last_timestamp
    entries = [entry for entry in version if _get_entry_timestamp(entry) >= min_timestamp]
    with _open_mailbox(source) as connection:
        mails = sorted(_iter_mails(connection, settings, min_timestamp, is_series), reverse=not is_series)
        rejections = []
        for mail in mails:
            if mail.rejection:
                rejections += [mail.rejection] if mail.timestamp >= last_timestamp else []
                continue
            if mail.version_entry not in entries:
                attachments = _fetch_attachments(connection, mail.uid, settings, is_series)
                if not attachments:
                    continue
                for index, content in enumerate(attachments, 1):
                    entries = [*entries, mail.version_entry] if index == len(attachments) else entries
                    yield FeedDownload(entries.copy, iter([content]))
            if not is_series:
                break
    if rejections and not entries:
        raise ShelfsyncError(f"{rejections[0]}: check mail.authserv_id")
    if rejections:
        source.log_warning(f"{rejections[0]}. Delete it if it is forged.")
    elif not entries and not is_series:
        raise ShelfsyncError("no mail from mail.senders has a matching subject and attachment")


def _get_entry_timestamp(entry: str) -> int:
    return int(entry.partition(":")[0])


@contextmanager
def _open_mailbox(source: FeedSource) -> Iterator[_Connection]:
    """Yield a connection with the URL's mailbox selected. Errors within the block are translated too."""
    url = urlsplit(source.address)
    mailbox = unquote(url.path.strip("/")) or "INBOX"
    context = ssl.create_default_context(
        cafile=source.feed.ca_file and source.home.path / source.feed.ca_file
    )
    try:
        connection = _Connection(
            url.hostname or "", url.port or 993, ssl_context=context, timeout=source.timeout_seconds
        )
        try:
            _log_in(connection, source.username, source.password)
            if connection.select(_quote_mailbox(mailbox), readonly=True)[0] != "OK":
                raise ShelfsyncError(f"the mailbox {mailbox!r} does not exist")
            yield connection
            with suppress(OSError, imaplib.IMAP4.error):
                connection.logout()
        finally:
            with suppress(OSError):
                connection.shutdown()
    except ssl.SSLCertVerificationError as error:
        raise ShelfsyncError(
            f"TLS failed ({error.verify_message}): for a private authority, set ca_file"
        ) from None
    except TimeoutError:
        raise TransientError("the server did not answer in time (shop.timeout_seconds)") from None
    except (OSError, imaplib.IMAP4.abort) as error:
        raise TransientError(
            f"the connection failed ({getattr(error, 'strerror', None) or 'closed'})"
        ) from None
    except imaplib.IMAP4.error as error:
        raise ShelfsyncError(f"the server refused a command ({str(error)[:200]!r})") from None


def _log_in(connection: _Connection, username: str, password: str) -> None:
    try:
        # LOGIN takes only printable ASCII, and `imaplib` does not quote the username.
        if re.fullmatch("[ -~]*", username + password):
            connection.login(_quote_string(username), password)
        else:
            connection.authenticate("PLAIN", lambda _: f"\0{username}\0{password}".encode())
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error:
        raise ShelfsyncError("the server refused the login: check the feed's username and password") from None


def _quote_string(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def _quote_mailbox(name: str) -> str:
    """Return `name` as a quoted string in modified UTF-7 (RFC 3501, section 5.1.3)."""

    def encode_match(match: re.Match[str]) -> str:
        return f"&{base64.b64encode(match[0].encode('utf-16-be'), b'+,').decode().rstrip('=')}-"

    return _quote_string(re.sub("[^ -~]+", encode_match, name.replace("&", "&-")))


def _run_uid_command(connection: _Connection, *arguments: str) -> list[Any]:
    status, data = connection.uid(*arguments)
    if status != "OK":
        raise TransientError(f"the server answered {status} to {arguments[0]}")
    return data


def _iter_mails(
    connection: _Connection, settings: MailSettings, min_timestamp: int, is_series: bool
) -> Iterator[_Mail]:
    """Yield the mails from `settings.senders` with a matching subject, from `min_timestamp` on."""
    # SINCE compares dates in the server's time zone.
    since = imaplib.Time2Internaldate(datetime.fromtimestamp(max(min_timestamp - 86_400, 0), UTC))[1:12]
    uids: set[bytes] = set()
    for sender in settings.senders:
        lines = _run_uid_command(connection, "SEARCH", "FROM", _quote_string(sender), "SINCE", since)
        uids.update(b" ".join(filter(None, lines)).split())
    uid_list = sorted(uids, key=int)
    for start in range(0, len(uid_list), _HEADER_BATCH_SIZE):
        uid_set = b",".join(uid_list[start : start + _HEADER_BATCH_SIZE]).decode()
        data = _run_uid_command(connection, "FETCH", uid_set, _HEADER_QUERY)
        for item, following_item in pairwise(data):
            if isinstance(item, tuple):
                # The other attributes may precede or follow the literal.
                mail = _parse_mail(item[0] + following_item, message_from_bytes(item[1]), settings, is_series)
                if mail and mail.timestamp >= min_timestamp:
                    yield mail


def _parse_mail(attributes: bytes, headers: Message, settings: MailSettings, is_series: bool) -> _Mail | None:
    sender = get_allowed_sender(headers, settings.senders)
    if sender is None or not fnmatchcase(_decode_subject(headers).casefold(), settings.subject.casefold()):
        return None
    uid = re.search(rb"\bUID (\d+)", attributes)
    arrival = re.search(rb'INTERNALDATE "([^"]*)"', attributes)
    arrival_timestamp = _parse_timestamp(arrival[1].decode().replace("-", " ", 2)) if arrival else None
    if not uid or arrival_timestamp is None:
        raise ShelfsyncError("the server listed a mail without its UID or INTERNALDATE")
    timestamp = min(arrival_timestamp, _parse_timestamp(str(headers["Date"])) or arrival_timestamp)
    rejection = None
    if settings.authserv_id and (
        cause := describe_authentication_failure(headers, sender, settings.authserv_id)
    ):
        date = f"{datetime.fromtimestamp(arrival_timestamp, UTC):%Y-%m-%d %H:%M} UTC"
        rejection = f"the mail of {date} from {sender!r} was ignored, because {cause}"
    # A full file is fetched again under another `attachment` pattern. A file of changes must not be.
    fingerprint = compute_feed_fingerprint(
        ascii([str(headers[name]) for name in ("From", "Date", "Subject")]),
        ascii(str(headers["Message-ID"] or uid[1])),
        None if is_series else settings.attachment,
    )
    return _Mail(timestamp, int(uid[1]), f"{timestamp}:{fingerprint}", rejection)


def _parse_timestamp(text: str) -> int | None:
    with suppress(ValueError, OverflowError):
        if fields := parsedate_tz(text):
            return mktime_tz(fields)
    return None


def _decode_subject(headers: Message) -> str:
    subject = str(headers.get("Subject", ""))
    # Anyone can send a subject with invalid base64 or an unknown charset.
    with suppress(ValueError, LookupError, MessageError):
        subject = str(make_header(decode_header(subject)))
    return " ".join(subject.split())


def _fetch_attachments(
    connection: _Connection, uid: int, settings: MailSettings, is_series: bool
) -> list[bytes]:
    """Return the contents of the mail's matching attachments. Only a series may have several."""
    data = _run_uid_command(connection, "FETCH", str(uid), "(BODY.PEEK[])")
    content = next((item[1] for item in data if isinstance(item, tuple)), None)
    if content is None:
        raise TransientError("a mail was removed during the fetch")
    patterns = [settings.attachment] if settings.attachment else [f"*.{name}" for name in _FEED_EXTENSIONS]
    message = message_from_bytes(content, policy=policy.default)
    parts = [
        part
        for part in _iter_leaf_parts(message)
        if (name := part.get_filename())
        and any(fnmatchcase(name.casefold(), pattern.casefold()) for pattern in patterns)
    ]
    if len(parts) > 1 and not is_series:
        names = " and ".join(repr(str(part.get_filename())[:80]) for part in parts[:2])
        raise InvalidFeedError(
            f"both {names} in the newest mail could be the feed: choose with mail.attachment"
        )
    contents = [part.get_payload(decode=True) for part in parts]
    defects = [defect for part in (message, *parts) for defect in part.defects]
    if parts and any(isinstance(defect, _TRUNCATION_DEFECTS) for defect in defects):
        raise InvalidFeedError("a mail's attachment is cut off or damaged: move the mail out of the mailbox")
    return [content for content in contents if isinstance(content, bytes)]


def _iter_leaf_parts(part: Message) -> Iterator[Message]:
    """Yield the parts of a mail, except those of an attached mail, which has another sender."""
    if not part.is_multipart():
        yield part
    elif part.get_content_maintype() == "multipart":
        for child in part.get_payload():
            if isinstance(child, Message):
                yield from _iter_leaf_parts(child)
