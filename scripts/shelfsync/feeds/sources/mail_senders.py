"""Decides whether a mail is from an allowed sender, by the receiving server's checks (RFC 8601)."""

import re
from collections.abc import Sequence
from email.message import Message
from email.utils import getaddresses

# The property that names the authenticated domain, for each method.
_DOMAIN_PROPERTIES_BY_METHOD = {
    "dmarc": ("header.from",),
    "dkim": ("header.d", "header.i"),
    "spf": ("smtp.mailfrom",),
}


def get_allowed_sender(message: Message, senders: Sequence[str]) -> str | None:
    """Return the only From address of `message` if it or its "@domain" is in `senders`, else None."""
    headers = [str(header) for header in message.get_all("From", [])]
    addresses = [address.lower() for _, address in getaddresses(headers)]
    if len(headers) != 1 or len(addresses) != 1 or addresses[0].count("@") != 1:
        return None
    address = addresses[0]
    allowed_senders = {sender.lower() for sender in senders}
    return address if {address, address[address.index("@") :]} & allowed_senders else None


def describe_authentication_failure(message: Message, sender: str, authserv_id: str) -> str | None:
    """Return why the server `authserv_id` has not confirmed the domain of `sender`, or None if it has.

    Only that server's topmost header counts, because a sender can add any header below it.
    """
    headers = [_split_results(str(header)) for header in message.get_all("Authentication-Results", [])]
    results = next((rest for first, *rest in headers if first.split()[:1] == [authserv_id.lower()]), None)
    if results is None:
        return f"it has no Authentication-Results header from {authserv_id}"
    domain = sender.rpartition("@")[2]
    has_passed = False
    for result in results:
        pairs = [token.partition("=")[::2] for token in result.split()]
        method, outcome = pairs[0] if pairs else ("", "")
        if (method, outcome) == ("dmarc", "fail"):
            return "it failed DMARC"
        properties = dict(reversed(pairs))
        values = (
            properties[name] for name in _DOMAIN_PROPERTIES_BY_METHOD.get(method, ()) if name in properties
        )
        authenticated_domain = next(values, "").rpartition("@")[2]
        if outcome == "pass" and "." in authenticated_domain:
            has_passed = has_passed or f".{domain}".endswith(f".{authenticated_domain}")
    return None if has_passed else f"it passed none of DMARC, DKIM and SPF for {domain}"


def _split_results(header: str) -> list[str]:
    """Split `header` at semicolons, in lower case. Comments and quoted text may be the sender's own."""
    parts = []
    comment_depth = 0
    quoted_text: str | None = None
    for token in re.findall(r'\\.|[()"]|[^\\()"]+', header.lower(), re.DOTALL):
        if quoted_text is not None and token == '"':
            parts.append(re.sub(r"[^\w.@+-]", "?", quoted_text))
            quoted_text = None
        elif quoted_text is not None:
            quoted_text += token
        elif token == "(":
            comment_depth += 1
        elif comment_depth:
            comment_depth -= token == ")"
        elif token == '"':
            quoted_text = ""
        else:
            parts.append("?" if token.startswith("\\") else token)
    return "".join(parts).split(";")
