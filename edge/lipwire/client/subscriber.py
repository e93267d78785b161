"""A client for one daemon or many. It needs only pyzmq and msgspec."""

from __future__ import annotations

import itertools
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypedDict, TypeVar, Unpack, cast, overload

import msgspec
import zmq

from lipwire.client.delivery import Delivery, Notice, Stale
from lipwire.errors import InputError
from lipwire.events import DEFAULT_ENDPOINT, AnyEvent, Command, Event, Expression, Health, Release, topic
from lipwire.service import keys

_LARGEST_MESSAGE_BYTES = 1_000_000
_MOST_WAITING = 20_000
_RETRY_REFUSED_S = 1.0  # as often as a daemon reads its list of keys
_serials = itertools.count()
_log = logging.getLogger(__name__)

if TYPE_CHECKING:  # the standard TypeVar takes a default only from Python 3.13
    import typing_extensions

    E_co = typing_extensions.TypeVar("E_co", bound=Event, covariant=True, default=AnyEvent)
else:
    E_co = TypeVar("E_co")


class _Options(TypedDict, total=False):
    key: Path | str | None
    server_keys: Sequence[Path | str]
    max_age_s: float
    on_notice: Callable[[Notice], None]


class Subscriber(Generic[E_co]):
    """Fresh events from the daemons at `endpoints`, told apart by their `source`.

        with Subscriber(topics=["command."]) as commands:
            for command in commands:
                print(command.intent, command.slots)

    `async with` and `async for` work too. `topics` are prefixes; by default every event is delivered. An
    event older than `max_age_s`, as after a stall, is withheld. That, a loss and a silent endpoint are each
    passed to `on_notice`, which by default logs a warning. A daemon on a network needs `key`, this client's
    secret key file, and `server_keys`, the public key file of each endpoint in order (or one for them all).
    Use it from one thread, and one task.
    """

    @overload
    def __init__(self: Subscriber[AnyEvent], *endpoints: str, **options: Unpack[_Options]) -> None: ...

    @overload
    def __init__(
        self: Subscriber[Command],
        *endpoints: str,
        topics: Iterable[Literal["command."]],
        **options: Unpack[_Options],
    ) -> None: ...

    @overload  # a type checker cannot read a prefix, so here the caller may declare the class
    def __init__(
        self: Subscriber[Any], *endpoints: str, topics: Iterable[str], **options: Unpack[_Options]
    ) -> None: ...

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
        self._types = {prefix.partition(b".")[0] for prefix in self._topics}
        self._max_age_s = max_age_s
        self._on_notice = on_notice
        self._decoder = msgspec.json.Decoder(AnyEvent)
        self._waiting: deque[tuple[AnyEvent, Callable[[float], float]]] = deque()
        self._held: set[tuple[str, str]] = set()  # the source and name of each expression that was given out
        self._context = zmq.Context()
        self._links: list[_Link] = []
        # Whole types, because `seq` counts by type; and health, which shows silence and the daemon's clock.
        prefixes = [b""] if b"" in self._types else [b"health.", *sorted(self._types - {b"health"})]
        try:
            for index, endpoint in enumerate(endpoints):
                curve = None
                if key:
                    server_key = Path(server_keys[index % len(server_keys)])
                    curve = (*keys.read_pair(Path(key)), keys.read_public(server_key))
                self._links.append(_Link(self._context, endpoint, prefixes, curve))
        except InputError:
            self.close()
            raise

    def receive(self, timeout_s: float | None = None) -> E_co | None:
        """The next event, or None if `timeout_s` passes first."""
        deadline_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        while not (event := self._take()) and time.monotonic() < deadline_s:
            wait_s = self._wait_s(deadline_s)
            self._poll(None if wait_s is None else math.ceil(1000 * wait_s))
        return event

    def close(self) -> None:
        self._context.destroy(linger=0)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> E_co:
        return cast(E_co, self.receive())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> E_co:
        """No event is lost if this is cancelled, as by a timeout."""
        import asyncio

        await asyncio.sleep(0)  # a backlog must not starve the other tasks
        while not (event := self._take()):
            if not self._poll(0):  # a descriptor signals only what comes after a poll
                await _any_readable([socket.fileno() for socket in self._sockets()], self._wait_s(math.inf))
        return event

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _take(self) -> E_co | None:
        """The oldest fresh event that has arrived."""
        for link in self._links:
            self._collect(link)
        while self._waiting:
            event, age_at = self._waiting.popleft()
            age_s = age_at(time.monotonic())
            if isinstance(event, Release) and (event.source, event.name) in self._held:
                self._held.remove((event.source, event.name))
                return cast(E_co, event)  # however late, it must stop what its expression started
            if age_s <= self._max_age_s:
                if isinstance(event, Expression):
                    self._held.add((event.source, event.name))
                return cast(E_co, event)
            if not isinstance(event, Health):  # a newer one is a second away
                self._on_notice(Stale(event, age_s))
        return None

    def _collect(self, link: _Link) -> None:
        """Take in the whole backlog before any of it is judged: its newest health dates the rest."""
        while len(self._waiting) < _MOST_WAITING and link.socket.poll(0):
            try:
                event = self._decoder.decode(link.socket.recv_multipart()[-1])
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                continue  # not ours, or a type from a later version
            now_s = time.monotonic()
            for lost in link.delivery.receive(event, now_s):
                if self._types & {b"", lost.type.encode()}:
                    self._on_notice(lost)
            if topic(event).startswith(self._topics):
                self._waiting.append((event, link.delivery.timer(event, now_s)))
        link.retry_if_refused(time.monotonic())
        if silent := link.delivery.silence(time.monotonic()):
            self._on_notice(silent)

    def _sockets(self) -> list[zmq.Socket[bytes]]:
        return [socket for link in self._links for socket in (link.socket, link.refusals)]

    def _poll(self, timeout_ms: int | None) -> bool:
        watched = [(socket, zmq.POLLIN) for socket in self._sockets()]
        return bool(zmq.zmq_poll(watched, -1 if timeout_ms is None else timeout_ms))

    def _wait_s(self, deadline_s: float) -> float | None:
        """Until the deadline, or until a link needs attention. None is for ever."""
        wake_s = min(deadline_s, *(link.due_s for link in self._links))
        return None if wake_s == math.inf else max(0, wake_s - time.monotonic())


async def _any_readable(descriptors: Sequence[int], timeout_s: float | None) -> None:
    """zmq.asyncio's poller tidies up after a cancellation has returned, when its sockets may be closed."""
    import asyncio

    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    for descriptor in descriptors:
        loop.add_reader(descriptor, readable.set)
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await readable.wait()
    finally:
        for descriptor in descriptors:
            loop.remove_reader(descriptor)


class _Link:
    """The connection to one endpoint. `curve` is our public key, our secret one and the daemon's.

    ZeroMQ connects again after any failure but a refusal. For that, the socket has to be made anew.
    """

    def __init__(
        self,
        context: zmq.Context[zmq.Socket[bytes]],
        endpoint: str,
        prefixes: Sequence[bytes],
        curve: tuple[bytes, bytes, bytes] | None,
    ) -> None:
        self.delivery = Delivery(endpoint, time.monotonic())
        self._context, self._endpoint, self._prefixes, self._curve = context, endpoint, prefixes, curve
        self._retry_at_s = math.inf
        self.socket, self.refusals = self._connect()

    @property
    def due_s(self) -> float:
        return min(self._retry_at_s, self.delivery.silent_at_s or math.inf)

    def retry_if_refused(self, now_s: float) -> None:
        while self.refusals.poll(0):
            self.refusals.recv_multipart()
            self.delivery.refused = True
            self._retry_at_s = min(self._retry_at_s, now_s + _RETRY_REFUSED_S)
        if now_s >= self._retry_at_s:
            self._retry_at_s = math.inf
            self.socket.disable_monitor()
            self.refusals.close(linger=0)
            self.socket.close(linger=0)
            self.socket, self.refusals = self._connect()

    def _connect(self) -> tuple[zmq.Socket[bytes], zmq.Socket[bytes]]:
        socket = self._context.socket(zmq.SUB)
        socket.maxmsgsize = _LARGEST_MESSAGE_BYTES
        socket.ipv6 = "[" in self._endpoint
        # A board that loses power closes nothing, and only a ping that fails makes us connect again.
        socket.tcp_keepalive = 1
        socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = socket.tcp_keepalive_cnt = 3
        if self._curve:
            socket.curve_publickey, socket.curve_secretkey, socket.curve_serverkey = self._curve
        for prefix in self._prefixes:
            socket.subscribe(prefix)
        failures = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
        # ZeroMQ frees a name some time after its socket closes, so each gets a new one.
        refusals = socket.get_monitor_socket(failures, f"inproc://refusals-{next(_serials)}")
        try:
            socket.connect(self._endpoint)
        except zmq.ZMQError as error:
            raise InputError(
                f"{self._endpoint}: is not an endpoint. Write it like {DEFAULT_ENDPOINT}."
            ) from error
        return socket, refusals
