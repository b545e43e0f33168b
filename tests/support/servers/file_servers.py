"""Real HTTP, FTP and SFTP servers on loopback."""

import logging
import os
import socket
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import paramiko
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler, TLS_FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

HOST = "127.0.0.1"
USER, PASSWORD = "shop", "s3cr3t/p@ss:wörd"

# Without a handler, pyftpdlib installs one that prints every command.
logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())


@contextmanager
def _run_in_background(step):
    """Call `step` in a loop on a thread for the duration of the block."""
    stop_event = threading.Event()

    def run_loop():
        while not stop_event.is_set():
            step()

    thread = threading.Thread(target=run_loop)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


class _HttpRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        with suppress(OSError):
            self.server.handler(self)

    do_POST = do_OPTIONS = do_GET

    def reply(self, status, body=b"", headers=()):
        """Send a response. A header whose value is None is omitted."""
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serve_http(handler, certificate=None):
    """Yield a server whose `handler(request)` answers each request with `request.reply`.

    `server.url` is its address, and `server.requests` collects the headers of each request.
    """
    with HTTPServer((HOST, 0), _HttpRequestHandler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.handler, server.requests, server.timeout = handler, [], 0.01
        server.url = f"{'https' if certificate else 'http'}://{HOST}:{server.server_port}/feed.csv"
        with _run_in_background(server.handle_request):
            yield server


@contextmanager
def serve_ftp(directory, on_read, certificate_file=None, on_write=None):
    """Yield the server's URL. Call `on_read(path)` at the start of each download.

    With `on_write`, the server is writable, and calls `on_write(phase)` "before" and "after" each change.
    If that returns True, the connection is closed without a reply.
    """

    class Handler(TLS_FTPHandler if certificate_file else FTPHandler):
        authorizer = DummyAuthorizer()
        auth_failed_timeout = 0
        # File names are transferred as their raw bytes.
        unicode_errors = "surrogateescape"
        certfile = certificate_file and str(certificate_file)
        tls_control_required = tls_data_required = True

        def ftp_RETR(self, file):
            on_read(file)
            return super().ftp_RETR(file)

        def process_command(self, command, *arguments, **options):
            self.is_writing = command in ("STOR", "RNTO", "DELE")
            if self.is_writing and on_write("before"):
                self.close()
            else:
                super().process_command(command, *arguments, **options)

        def respond(self, response, *arguments, **options):
            if response.startswith(("226", "250")) and self.is_writing and on_write("after"):
                self.ioloop.call_later(0, self.close)
            else:
                super().respond(response, *arguments, **options)

    Handler.authorizer.add_user(USER, PASSWORD, str(directory), perm="elrdfw" if on_write else "elr")
    server = FTPServer((HOST, 0), Handler, ioloop=IOLoop())
    try:
        with _run_in_background(lambda: server.ioloop.loop(0.01, blocking=False)):
            yield f"{'ftps' if certificate_file else 'ftp'}://{HOST}:{server.address[1]}"
    finally:
        server.close_all()


class _SshAuthenticator(paramiko.ServerInterface):
    def __init__(self, client_key):
        self._client_key = client_key

    def get_allowed_auths(self, username):
        return "password,publickey"

    def check_auth_password(self, username, password):
        return paramiko.AUTH_SUCCESSFUL if (username, password) == (USER, PASSWORD) else paramiko.AUTH_FAILED

    def check_auth_publickey(self, username, key):
        return paramiko.AUTH_SUCCESSFUL if key == self._client_key else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED


class _SftpFileHandle(paramiko.SFTPHandle):
    def stat(self):
        return paramiko.SFTPAttributes.from_stat(os.fstat(self.readfile.fileno()))


class _RawFileName(str):
    """A file name that is sent as its raw bytes."""

    def encode(self, *_):
        return str.encode(self, errors="surrogateescape")


class _RawNameAttributes(paramiko.SFTPAttributes):
    def __str__(self):
        return _RawFileName(super().__str__())


class _RawNameSftpServer(paramiko.SFTPServer):
    def _process(self, packet_type, request_number, message):
        message.get_text = lambda: os.fsdecode(message.get_string())
        super()._process(packet_type, request_number, message)


class _SftpFileSystem(paramiko.SFTPServerInterface):
    def __init__(self, server, directory, on_read, on_write, transport):
        self._directory, self._on_read = directory, on_read
        self._on_write, self._transport = on_write, transport

    def _apply_change(self, change):
        """Return the result of `change()`, or an error code. `on_write` can close the connection."""
        if self._on_write is None:
            return paramiko.SFTP_PERMISSION_DENIED
        if not self._on_write("before"):
            try:
                result = change()
            except OSError as error:
                return paramiko.SFTPServer.convert_errno(error.errno)
            if not self._on_write("after"):
                return result or paramiko.SFTP_OK
        self._transport.close()
        return paramiko.SFTP_CONNECTION_LOST

    def rename(self, oldpath, newpath):
        old_file, new_file = (self._directory / path.lstrip("/") for path in (oldpath, newpath))
        return self._apply_change(lambda: old_file.rename(new_file) and None)

    def remove(self, path):
        return self._apply_change((self._directory / path.lstrip("/")).unlink)

    def list_folder(self, path):
        files = (self._directory / path.lstrip("/")).iterdir()
        return [_RawNameAttributes.from_stat(file.stat(), _RawFileName(file.name)) for file in files]

    def stat(self, path):
        file = self._directory / path.lstrip("/")
        return paramiko.SFTPAttributes.from_stat(file.stat()) if file.exists() else paramiko.SFTP_NO_SUCH_FILE

    def open(self, path, flags, attr):
        file, handle = self._directory / path.lstrip("/"), _SftpFileHandle()
        if flags & os.O_WRONLY:
            result = self._apply_change(lambda: file.write_bytes(b""))
            if result != paramiko.SFTP_OK:
                return result
            handle.writefile = file.open("wb")
            return handle
        self._on_read(file)
        handle.readfile = file.open("rb")
        return handle


@contextmanager
def serve_sftp(directory, on_read, host_key, client_key=None, on_write=None):
    """Yield the server's URL. `on_read` and `on_write` are as for `serve_ftp`."""
    transports = []

    def accept_connection():
        with suppress(TimeoutError):
            connection = listener.accept()[0]
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            transport = paramiko.Transport(connection)
            transports.append(transport)
            transport.add_server_key(host_key)
            transport.set_subsystem_handler(
                "sftp", _RawNameSftpServer, _SftpFileSystem, directory, on_read, on_write, transport
            )
            transport.start_server(threading.Event(), _SshAuthenticator(client_key))

    with closing(socket.create_server((HOST, 0))) as listener:
        listener.settimeout(0.01)
        try:
            with _run_in_background(accept_connection):
                yield f"sftp://{HOST}:{listener.getsockname()[1]}"
        finally:
            for transport in transports:
                transport.close()


@contextmanager
def serve_legacy_ssh():
    """Yield the URL of a server that only sends its KEXINIT, with ssh-rsa as the only host key algorithm."""
    kexinit = paramiko.Message()
    kexinit.add_bytes(paramiko.common.cMSG_KEXINIT + bytes(16))
    for names in (
        "ecdh-sha2-nistp256",
        "ssh-rsa",
        *["aes128-ctr"] * 2,
        *["hmac-sha2-256"] * 2,
        *["none"] * 2,
        "",
        "",
    ):
        kexinit.add_string(names)
    kexinit.add_boolean(False).add_int(0)

    def accept_connection():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"SSH-2.0-OpenSSH_5.3\r\n")
            paramiko.Packetizer(connection).send_message(kexinit)
            while connection.recv(4096):
                pass

    with closing(socket.create_server((HOST, 0))) as listener:
        listener.settimeout(0.01)
        with _run_in_background(accept_connection):
            yield f"sftp://{HOST}:{listener.getsockname()[1]}"
