"""The page's server. Each request is passed to the daemon's control socket.

So it works with any daemon, keys or none, and a page that is closed costs the daemon nothing.
"""

import re
import secrets
from functools import cached_property
from pathlib import Path
from socketserver import TCPServer, ThreadingMixIn
from typing import TYPE_CHECKING
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import bottle
import msgspec
from msgspec.structs import replace

from lipwire.errors import InputError
from lipwire.monitor.troubles import troubles
from lipwire.service import control
from lipwire.text import path_as_text

if TYPE_CHECKING:
    from lipwire.monitor.framing import Viewfinder

_FILES = {
    "": ("page.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")  # a tunnel may change the port
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_TIMEOUT_S = 1.5  # under the page's own, so that a stuck daemon is not taken for a stalled connection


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

    def server_close(self) -> None:
        super().server_close()
        if "_viewfinder" in vars(self):
            self._viewfinder.close()

    def _get(self, path: str) -> object:
        secret, slash, name = path.removeprefix("/").partition("/")
        if not (
            _is_our_own(bottle.request.environ)
            and secrets.compare_digest(secret.encode(), self._secret.encode())
        ):
            return _response(403, b"Open the address that `lipwire monitor` printed.", "text/plain")
        if not slash:
            return bottle.HTTPResponse(status=308, headers={"Location": f"/{self._secret}/"})
        if answer := {"state": self._state, "picture": self._picture}.get(name):
            try:
                content = answer()
            except InputError as error:
                content = {"message": path_as_text(str(error))}
            return _response(200, msgspec.json.encode(content), "application/json")
        if name in _FILES:
            file_name, kind = _FILES[name]
            return _response(200, Path(__file__).with_name(file_name).read_bytes(), kind)
        return _response(404, b"There is no such page.", "text/plain")

    def _state(self) -> dict[str, object]:
        reply = control.ask(control.Recent(), self._control_socket, _TIMEOUT_S)
        assert reply.health
        return {"health": reply.health, "events": reply.events, "troubles": list(troubles(reply.health))}

    def _picture(self) -> dict[str, object]:
        snapshot = control.ask(control.Picture(), self._control_socket, _TIMEOUT_S).picture
        assert snapshot
        framing, advice, mouth_box = self._viewfinder.aim(snapshot)
        return {"picture": replace(snapshot, mouth_box=mouth_box), "framing": framing, "advice": advice}

    @cached_property
    def _viewfinder(self) -> "Viewfinder":
        """A board with no camera never loads OpenCV."""
        from lipwire.monitor.framing import Viewfinder

        return Viewfinder()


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
