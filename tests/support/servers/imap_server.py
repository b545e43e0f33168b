"""An IMAP server with TLS on loopback. It implements the commands of RFC 3501 that a reader needs."""

import base64
import imaplib
import re
import shlex
import socketserver
import ssl
from contextlib import contextmanager, suppress
from email import message_from_bytes
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from support.servers.file_servers import HOST, PASSWORD, USER, _run_in_background

SENDER = "stock@supplier.example"
AUTHSERV_ID = "mx.shop.example"
PASSING_RESULTS = f"{AUTHSERV_ID}; dkim=pass header.d=supplier.example"


def build_mail(attachments, timestamp, sender=SENDER, results=PASSING_RESULTS, subject="Bestand für heute"):
    """Return a mail with `attachments` by file name, and `results` as its Authentication-Results."""
    message = EmailMessage()
    message["Authentication-Results"] = results
    message["From"], message["Subject"], message["Date"] = sender, subject, formatdate(timestamp)
    message["Message-ID"] = make_msgid(domain="supplier.example")
    message.set_content("See the attachment.")
    for name, content in attachments.items():
        message.add_attachment(content.encode(), "application", "octet-stream", filename=name)
    return message.as_bytes().replace(b"\n", b"\r\n")


class _ImapHandler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            self.wfile.write(b"* OK ready\r\n")
            for line in self.rfile:
                tag, command = line.decode().strip().split(" ", 1)
                self.server.commands.append(command)
                status = "OK" if self._execute_command(command) else "NO"
                self.wfile.write(f"{tag} {status} done\r\n".encode())

    def _execute_command(self, command):
        name, *arguments = shlex.split(command.removeprefix("UID "))
        mails = self.server.mails
        if name == "CAPABILITY":
            self.wfile.write(b"* CAPABILITY IMAP4rev1 AUTH=PLAIN\r\n")
        elif name == "AUTHENTICATE":
            self.wfile.write(b"+ \r\n")
            return base64.b64decode(self.rfile.readline()).decode() == f"\0{USER}\0{PASSWORD}"
        elif name == "EXAMINE":
            return arguments[0] in ("INBOX", "Best&AOQ-nde")
        elif name == "SEARCH":
            uids = [
                uid for uid, (_, mail) in mails.items() if arguments[1] in message_from_bytes(mail)["From"]
            ]
            self.wfile.write(" ".join(["* SEARCH", *map(str, uids)]).encode() + b"\r\n")
        elif name == "FETCH":
            for uid in map(int, arguments[0].split(",")):
                self._send_mail(uid, re.search(r"BODY\.PEEK(\[.*\])", command)[1])
        return name != "LOGIN"

    def _send_mail(self, uid, section):
        arrival, content = self.server.mails[uid]
        if section != "[]":
            content = content.partition(b"\r\n\r\n")[0] + b"\r\n\r\n"
        date = imaplib.Time2Internaldate(arrival)
        self.wfile.write(f"* {uid} FETCH (INTERNALDATE {date} BODY{section} {{{len(content)}}}\r\n".encode())
        if section == "[]" and self.server.should_disconnect:
            self.wfile.write(content[:-40])
            raise ConnectionAbortedError
        self.wfile.write(content + f" UID {uid})\r\n".encode())


@contextmanager
def serve_imap(certificate):
    """Yield a server. `server.mails` has the arrival timestamp and the content of each mail, by UID."""
    with socketserver.TCPServer((HOST, 0), _ImapHandler) as server:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(context)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.mails, server.commands, server.should_disconnect, server.timeout = {}, [], False, 0.01
        server.url = f"imaps://{HOST}:{server.server_address[1]}"
        with _run_in_background(server.handle_request):
            yield server
