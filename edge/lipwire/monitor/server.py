"""The page's server. It holds no state: each request is passed to the daemon's control socket.

So it works with any daemon, keys or none, and a page that is closed costs the daemon nothing.
"""

import re
import secrets
from pathlib import Path
from socketserver import TCPServer, ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import bottle
import msgspec

from lipwire.errors import InputError
from lipwire.service import control
from lipwire.service.stamp import path_as_text

_FILES = {
    "": ("page.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}
_QUESTIONS = {"state": control.Recent(), "picture": control.Picture()}
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")  # a tunnel may change the port
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_TIMEOUT_S = 3


class _QuietHandler(WSGIRequestHandler):
    timeout = 30  # browsers open spare connections and leave them idle

    def handle(self) -> None:
        try:
            super().handle()
        except (TimeoutError, ConnectionError):
            self.close_connection = True

    def log_message(self, format: str, *args: object) -> None:
        pass


class Monitor(ThreadingMixIn, WSGIServer):
    """Any user of the board can reach a loopback port, so the address ends in a secret."""

    daemon_threads = True

    def __init__(self, port: int, control_socket: Path | None) -> None:
        try:
            super().__init__(("127.0.0.1", port), _QuietHandler)
        except OSError as error:
            raise InputError(
                f"port {port}: cannot be used ({error.strerror}). Give another --port."
            ) from error
        self._control_socket = control_socket
        self._secret = secrets.token_urlsafe(12)
        self.url = f"http://127.0.0.1:{self.server_port}/{self._secret}/"
        site = bottle.Bottle()
        site.get("<path:path>", callback=self._get)
        self.set_app(site)

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's would look our name up, which can wait on DNS
        self.server_name, self.server_port = self.socket.getsockname()
        self.setup_environ()

    def _get(self, path: str) -> object:
        secret, slash, name = path.removeprefix("/").partition("/")
        if not (
            _is_our_own(bottle.request.environ)
            and secrets.compare_digest(secret.encode(), self._secret.encode())
        ):
            return _response(403, b"Open the address that `lipwire monitor` printed.", "text/plain")
        if not slash:
            return bottle.HTTPResponse(status=308, headers={"Location": f"/{self._secret}/"})
        if name in _QUESTIONS:
            return _response(200, msgspec.json.encode(self._ask(_QUESTIONS[name])), "application/json")
        if name in _FILES:
            file_name, kind = _FILES[name]
            return _response(200, Path(__file__).with_name(file_name).read_bytes(), kind)
        return _response(404, b"There is no such page.", "text/plain")

    def _ask(self, request: control.Request) -> control.Reply:
        try:
            return control.ask(request, self._control_socket, _TIMEOUT_S)
        except InputError as error:
            return control.Reply(False, path_as_text(str(error)))


def _is_our_own(environ: dict[str, str]) -> bool:
    """Another Host is a name that was rebound to loopback; another Origin is some other page's script."""
    host = environ.get("HTTP_HOST", "")
    return (
        bool(_LOOPBACK_HOST.fullmatch(host))
        and environ.get("HTTP_ORIGIN", f"http://{host}") == f"http://{host}"
        and environ.get("HTTP_SEC_FETCH_SITE", "none") in ("none", "same-origin")
    )


def _response(status: int, body: bytes, kind: str) -> object:
    return bottle.HTTPResponse(body, status, _HEADERS | {"Content-Type": f"{kind}; charset=utf-8"})
