"""Passing one daemon's events on to a broker and, if asked, the broker's mute and listen to the daemon."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

from paho.mqtt.client import MQTTMessage

from lipwire.bridges.mqtt.broker import Connection, describe_broker
from lipwire.bridges.mqtt.topics import Topics, checked_prefix, status_of
from lipwire.bridges.settings import MqttSettings
from lipwire.client.subscriber import Subscriber
from lipwire.errors import InputError
from lipwire.events import Health
from lipwire.service import control

SUBSCRIPTIONS = ("command.", "expression.", "release.", "wake.", "health.")
_OFFLINE_AFTER_S = 3.5  # three missed health events
_TICK_S = 0.25
_CONTROL_PATIENCE_S = 2.0  # the connection's thread waits this long, well within its keep-alive
_log = logging.getLogger(__name__)


class Bridge:
    """Making one checks its settings. `control_socket` serves the controls; by default it is looked for."""

    def __init__(self, settings: MqttSettings, control_socket: Path | None = None) -> None:
        self._settings, self._control_socket = settings, control_socket
        self._broker = describe_broker(settings)
        self._prefix = checked_prefix(settings.prefix, "--prefix")
        self._discovery_prefix = None
        if settings.discovery:
            self._discovery_prefix = checked_prefix(settings.discovery_prefix, "--discovery-prefix")
        self._health = Health()
        self._announced: set[str] = set()  # by us or by an earlier run, whose model may have known more

    def run(self, events: Subscriber) -> None:
        """Until interrupted. It starts with the daemon's first health event, which names the board."""
        self._health = next(event for event in events if isinstance(event, Health))
        board = self._settings.name or self._health.source or "board"
        topics = Topics(self._prefix, board, self._discovery_prefix, self._settings.controls)
        heard_s, discovery = time.monotonic(), topics.discovery(self._health)
        availability, listeners = topics.of("availability"), self._listeners(topics)
        _log.info("Publishing under %s", topics.of(""))

        with closing(
            Connection(self._broker, topics.unique_id, (availability, b"offline"), listeners)
        ) as link:
            while True:
                event = events.receive(_TICK_S)
                if isinstance(event, Health):
                    self._health, heard_s, discovery = event, time.monotonic(), topics.discovery(event)

                link.check()
                self._announced.update(discovery)
                for topic in sorted(self._announced):
                    link.retain(topic, discovery.get(topic, b""))
                link.retain(topics.of("status"), status_of(self._health))
                if topics.controls:
                    link.retain(topics.of("mute"), b"ON" if self._health.muted else b"OFF")
                is_alive = time.monotonic() - heard_s < _OFFLINE_AFTER_S
                link.retain(availability, b"online" if is_alive else b"offline")

                if event and (messages := topics.messages(event)) and not link.send(messages):
                    _log.warning("%s: is not answering, so a %s event was dropped.", self._broker, event.type)

    def _listeners(self, topics: Topics) -> dict[str, Callable[[MQTTMessage], None]]:
        listeners: dict[str, Callable[[MQTTMessage], None]] = {}
        if topics.discovery_prefix:
            listeners[topics.optional_entities] = lambda message: self._announced.add(message.topic)
        if topics.controls:
            self._check_same_daemon()
            mute = {b"ON": control.Mute(), b"OFF": control.Unmute()}
            listeners[topics.of("mute", "set")] = lambda message: self._obey(message, mute)
            listeners[topics.of("listen")] = lambda message: self._obey(message, {b"PRESS": control.Listen()})
        return listeners

    def _obey(self, message: MQTTMessage, requests: Mapping[bytes, control.Request]) -> None:
        if message.retain:  # or an old OFF would unmute the board at every reconnection
            _log.warning("%s: ignored a retained message, which may be of any age.", message.topic)
        elif (request := requests.get(bytes(message.payload).strip().upper())) is None:
            _log.warning(
                "%s: ignored a message that is not %s.", message.topic, b" or ".join(requests).decode()
            )
        else:
            try:
                self._check_same_daemon()
                _log.info("%s", control.ask(request, self._control_socket, _CONTROL_PATIENCE_S).message)
            except InputError as error:
                _log.warning("%s: %s", message.topic, error)

    def _check_same_daemon(self) -> None:
        """A switch that muted some other daemon would leave this one listening."""
        health = control.ask(control.Status(), self._control_socket, _CONTROL_PATIENCE_S).health
        if not health or health.boot != self._health.boot:
            raise InputError(
                "--controls: the control socket is another daemon's. "
                "Run the bridge on the board itself, and name its socket with --control."
            )
