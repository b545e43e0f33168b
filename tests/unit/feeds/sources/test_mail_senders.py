"""Which mails count as sent by an allowed sender."""

from email import message_from_string

import pytest

from shelfsync.feeds.sources.mail_senders import describe_authentication_failure, get_allowed_sender


@pytest.mark.parametrize(
    ("header", "expected_sender"),
    [
        ("Stock <Stock@A.example>", "stock@a.example"),
        ("anyone@b.example", "anyone@b.example"),
        ("other@a.example", None),
        ("anyone@notb.example", None),
        ('"stock@a.example" <x@c.example>', None),
        ("stock@a.example, x@c.example", None),
        ("stock@a.example\nFrom: x@c.example", None),
    ],
)
def test_sender(header, expected_sender):
    message = message_from_string(f"From: {header}\n\n")
    assert get_allowed_sender(message, ["stock@a.example", "@b.example"]) == expected_sender


@pytest.mark.parametrize(
    ("headers", "is_confirmed"),
    [
        (["mx.example; dmarc=pass (p=REJECT) header.from=a.example"], True),
        (["MX.example 1;\n dkim=fail header.d=c.example;\n dkim=pass header.i=@a.example"], True),
        (['mx.example; spf=pass (a; b) smtp.mailfrom="x=y@a.example"'], True),
        (["filter.example; none", "mx.example; dkim=pass header.d=a.example"], True),
        ([], False),
        ([""], False),
        (["other.example; dmarc=pass header.from=a.example"], False),
        (["mx.example; spf=none", "mx.example; dmarc=pass header.from=a.example"], False),
        (["mx.example; dkim=pass header.d=nota.example"], False),
        (["mx.example; spf=pass smtp.mailfrom=a.example@c.example"], False),
        (["mx.example; spf=pass smtp.mailfrom=a.example; dmarc=fail header.from=a.example"], False),
        (["mx.example; spf=fail (x (y); dmarc=pass header.from=a.example )"], False),
        (['mx.example; spf=pass smtp.mailfrom="; dmarc=pass header.from=a.example "@c.example'], False),
    ],
)
def test_authentication_results(headers, is_confirmed):
    message = message_from_string("".join(f"Authentication-Results: {header}\n" for header in headers))
    assert (describe_authentication_failure(message, "stock@a.example", "mx.example") is None) == is_confirmed
