"""Fetching attachments from a mailbox."""

import pytest
import trustme

from support.servers.file_servers import HOST, PASSWORD, USER
from support.servers.imap_server import AUTHSERV_ID, SENDER, build_mail, serve_imap

MONDAY, TUESDAY, WEDNESDAY = (1_700_000_000 + day * 86_400 for day in range(3))
SETTINGS = f"""username = "{USER}"
password = "${{MAIL_PASSWORD}}"
ca_file = "ca.pem"
mail.senders = ["{SENDER}"]
mail.authserv_id = "{AUTHSERV_ID}"
"""


@pytest.fixture
def server(supplier):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(supplier.home / "ca.pem")
    (supplier.home / ".env").write_text(f"MAIL_PASSWORD={PASSWORD}\n")
    with serve_imap(authority.issue_cert(HOST)) as imap_server:
        supplier.write_config(settings=SETTINGS, source=f"{imap_server.url}/Bestände")
        yield imap_server


def deliver_mail(server, row, timestamp, file_names=("stock.csv", "logo.png"), **options):
    content = build_mail(dict.fromkeys(file_names, f"sku;qty\n{row}\n"), timestamp, **options)
    server.mails[max(server.mails, default=0) + 1] = (timestamp, content)


def test_the_newest_attachment_is_fetched_once(supplier, server):
    deliver_mail(server, "A;1", MONDAY)
    deliver_mail(server, "A;2", TUESDAY)
    assert supplier.fetch_and_load_values() == supplier.fetch_and_load_values() == {"A": 2}
    assert sum("BODY.PEEK[]" in command for command in server.commands) == 1
    deliver_mail(server, "A;3", WEDNESDAY)
    deliver_mail(server, "A;9", WEDNESDAY + 1, ["invoice.pdf"])
    assert supplier.fetch_and_load_values() == {"A": 3}


def test_an_old_mail_does_not_replace_a_newer_one(supplier, server):
    deliver_mail(server, "A;1", MONDAY)
    deliver_mail(server, "A;2", TUESDAY)
    server.mails[3] = (WEDNESDAY, server.mails[1][1])
    assert supplier.fetch_and_load_values() == {"A": 2}
    del server.mails[2]
    assert supplier.fetch_and_load_values() == {"A": 2}


def test_a_forged_sender_is_ignored_and_reported(supplier, server):
    deliver_mail(server, "A;8", WEDNESDAY, sender=f'"{SENDER}" <someone@other.example>')
    assert "no mail from mail.senders" in supplier.fetch_feeds(exit_code=1)
    deliver_mail(server, "A;9", WEDNESDAY, results=f"{AUTHSERV_ID}; dkim=pass header.d=other.example")
    assert "passed none of DMARC, DKIM and SPF" in supplier.fetch_feeds(exit_code=1)
    deliver_mail(server, "A;1", MONDAY)
    assert "was ignored" in supplier.fetch_feeds()
    assert supplier.fetch_and_load_values() == {"A": 1}


def test_files_of_changes_are_each_fetched_once_in_order(supplier, server):
    settings = f'{SETTINGS}mail.subject = "bestand für *"\nchanges_only = true'
    supplier.write_config(settings=settings, source=server.url)
    deliver_mail(server, "A;2", TUESDAY)
    deliver_mail(server, "A;1\nB;1", MONDAY)
    deliver_mail(server, "C;1", MONDAY, subject="Preise")
    assert supplier.fetch_and_load_values() == {"A": 2, "B": 1}
    server.mails = {uid + 10: mail for uid, mail in server.mails.items()}
    deliver_mail(server, "B;0", WEDNESDAY)
    assert supplier.fetch_and_load_values() == {"A": 2, "B": 0}
    assert len(supplier.list_archived_files()) == 3


def test_each_failure_is_named(supplier, server):
    deliver_mail(server, "A;1", MONDAY, ["stock.csv", "prices.csv"])
    assert "choose with mail.attachment" in supplier.fetch_feeds(exit_code=3)
    server.should_disconnect = True
    assert "the connection failed" in supplier.fetch_feeds(exit_code=1)
    supplier.write_config(settings=SETTINGS, source=f"{server.url}/Other")
    assert "'Other' does not exist" in supplier.fetch_feeds(exit_code=1)
    (supplier.home / ".env").write_text("MAIL_PASSWORD=incorrect\n")
    assert "refused the login" in supplier.fetch_feeds(exit_code=1)
    supplier.write_config(settings=SETTINGS.replace('ca_file = "ca.pem"', ""), source=server.url)
    assert "set ca_file" in supplier.fetch_feeds(exit_code=1)
    assert supplier.list_archived_files() == []
