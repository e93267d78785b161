"""Events out over ZeroMQ. No subscriber, however slow, can hold up the daemon or another subscriber."""

import time
from contextlib import ExitStack
from pathlib import Path

import msgspec
import zmq

from lipwire.daemon import sockets
from lipwire.daemon.admission import Admission, CrowdLimit
from lipwire.daemon.config import EventSettings
from lipwire.daemon.stamp import Stamper
from lipwire.errors import InputError
from lipwire.events import Event, topic
from lipwire.service import endpoint

_LARGEST_NOTICE_BYTES = 4096  # all that a subscriber sends is the topics that it wants
_NOTICES_A_TURN = 1000
_LINGER_MS = 200
_LOSSLESS_LINGER_MS = 5000


class Publisher:
    """A subscriber that falls a thousand events behind loses the newest, unless `lossless`."""

    def __init__(self, settings: EventSettings, source: str, *, lossless: bool = False) -> None:
        self.stamper = Stamper(source)
        self.endpoint = endpoint.normalise(settings.bind)
        self.admission = None
        with ExitStack() as opened:
            opened.enter_context(sockets.claimed(self.endpoint))
            context = opened.enter_context(zmq.Context())
            self.socket = opened.enter_context(context.socket(zmq.XPUB))
            self.socket.xpub_verbose = True  # a notice for every subscription, not only each topic's first
            self.socket.maxmsgsize = _LARGEST_NOTICE_BYTES
            self.socket.linger = _LINGER_MS
            if lossless:
                self.socket.sndhwm = 0
            if settings.secret_key and settings.client_keys:
                self.admission = Admission(self.socket, Path(settings.secret_key), Path(settings.client_keys))
                opened.callback(self.admission.close)
            opened.callback(CrowdLimit(self.socket).close)
            sockets.bind(self.socket, self.endpoint)
            self._opened = opened.pop_all()

    def publish(self, event: Event) -> Event:
        """Stamp an event and send it."""
        event = self.stamper.stamp(event)
        self.socket.send_multipart([topic(event), msgspec.json.encode(event)])
        return event

    def take_subscriptions(self) -> bool:
        """Whether anyone has subscribed since the last call. What is sent after that reaches them."""
        subscribed = False
        for _ in range(_NOTICES_A_TURN):
            if not self.socket.poll(0):
                break
            subscribed |= self.socket.recv().startswith(b"\x01")
        return subscribed

    def check_keys(self) -> None:
        """Keys are checked only on connecting, so when one is revoked, everyone must connect again."""
        if not (self.admission and self.admission.refresh()):
            return
        self.socket.unbind(self.socket.get_string(zmq.LAST_ENDPOINT))
        for attempts_left in reversed(range(100)):
            time.sleep(0.01)  # ZeroMQ frees the port in a thread of its own
            self.socket.poll(0)
            try:
                sockets.bind(self.socket, self.endpoint)
                return
            except InputError:
                if not attempts_left:
                    raise

    def wait_on_close(self) -> None:
        """Give a slow subscriber some seconds to take the last events."""
        self.socket.linger = _LOSSLESS_LINGER_MS

    def close(self) -> None:
        self._opened.close()
