"""A client for one daemon or many. It needs only pyzmq and msgspec."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import msgspec
import zmq

from lipwire.errors import InputError
from lipwire.events import DEFAULT_ENDPOINT, AnyEvent, Health, topic
from lipwire.service import keys
from lipwire.service.delivery import Delivery, Notice, Stale

_LARGEST_MESSAGE_BYTES = 1_000_000
_MOST_WAITING = 20_000
_log = logging.getLogger(__name__)


class Subscriber:
    """Fresh events from the daemons at `endpoints`, told apart by their `source`.

        with Subscriber(topics=["command."]) as commands:
            for command in commands:
                print(command.intent, command.slots)

    `topics` are prefixes; by default every event is delivered. An event older than `max_age_s`, as after a
    stall, is withheld. That, a loss and a silent endpoint are each passed to `on_notice`, which by default
    logs a warning. A daemon on a network needs `key`, this client's secret key file, and `server_keys`, the
    public key file of each endpoint in order (or one for them all). Use it from one thread.
    """

    def __init__(
        self,
        *endpoints: str,
        topics: Iterable[str] = ("",),
        key: Path | str | None = None,
        server_keys: Sequence[Path | str] = (),
        max_age_s: float = 2.0,
        on_notice: Callable[[Notice], None] = _log.warning,
    ) -> None:
        endpoints = endpoints or (DEFAULT_ENDPOINT,)
        if bool(key) != bool(server_keys) or len(server_keys) not in (0, 1, len(endpoints)):
            raise InputError("give this client's key and one server key for each endpoint, or no keys.")
        self._topics = tuple(prefix.encode() for prefix in ([topics] if isinstance(topics, str) else topics))
        self._max_age_s = max_age_s
        self._on_notice = on_notice
        self._decoder = msgspec.json.Decoder(AnyEvent)
        self._waiting: deque[tuple[AnyEvent, Callable[[float], float]]] = deque()
        self._context = zmq.Context()
        self._poller = zmq.Poller()
        self._deliveries: dict[zmq.Socket[bytes], Delivery] = {}
        try:
            for index, endpoint in enumerate(endpoints):
                self._connect(endpoint, key, server_keys[index % len(server_keys)] if key else None)
        except InputError:
            self.close()
            raise

    def receive(self, timeout_s: float | None = None) -> AnyEvent | None:
        """The next event, or None if `timeout_s` passes first."""
        deadline_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        while True:
            self._collect()
            while self._waiting:
                event, age_at = self._waiting.popleft()
                age_s = age_at(time.monotonic())
                if age_s <= self._max_age_s:
                    return event
                if not isinstance(event, Health):  # a newer one is a second away
                    self._on_notice(Stale(event, age_s))
            now_s = time.monotonic()
            if now_s >= deadline_s:
                return None
            wake_s = min(deadline_s, *(each.silent_at_s or math.inf for each in self._deliveries.values()))
            self._poller.poll(None if wake_s == math.inf else math.ceil(1000 * max(0, wake_s - now_s)))

    def close(self) -> None:
        self._context.destroy(linger=0)

    def __iter__(self) -> Iterator[AnyEvent]:
        while event := self.receive():
            yield event

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self, endpoint: str, key: Path | str | None, server_key: Path | str | None) -> None:
        socket = self._context.socket(zmq.SUB)
        socket.maxmsgsize = _LARGEST_MESSAGE_BYTES
        socket.ipv6 = "[" in endpoint
        # A board that loses power closes nothing, and only a ping that fails makes us connect again.
        socket.tcp_keepalive = 1
        socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = socket.tcp_keepalive_cnt = 3
        if key and server_key:
            socket.curve_publickey, socket.curve_secretkey = keys.read_pair(Path(key))
            socket.curve_serverkey = keys.read_public(Path(server_key))
        # Whole types, because `seq` counts by type; and health, which shows silence and the daemon's clock.
        types = {prefix.partition(b".")[0] for prefix in self._topics}
        for prefix in [b""] if b"" in types else [b"health.", *sorted(types - {b"health"})]:
            socket.subscribe(prefix)
        try:
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            raise InputError(f"{endpoint}: is not an endpoint. Write it like {DEFAULT_ENDPOINT}.") from error
        self._poller.register(socket, zmq.POLLIN)
        self._deliveries[socket] = Delivery(endpoint, time.monotonic())

    def _collect(self) -> None:
        """Take in the whole backlog before any of it is judged: its newest health dates the rest."""
        for socket, delivery in self._deliveries.items():
            while len(self._waiting) < _MOST_WAITING and socket.poll(0):
                try:
                    event = self._decoder.decode(socket.recv_multipart()[-1])
                except (msgspec.DecodeError, UnicodeError, RecursionError):
                    continue  # not ours, or a type from a later version
                now_s = time.monotonic()
                for lost in delivery.receive(event, now_s):
                    if any(prefix.partition(b".")[0] in (b"", lost.type.encode()) for prefix in self._topics):
                        self._on_notice(lost)
                if topic(event).startswith(self._topics):
                    self._waiting.append((event, delivery.timer(event, now_s)))
            if silent := delivery.silence(time.monotonic()):
                self._on_notice(silent)
