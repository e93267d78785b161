"""Passing one daemon's events on to a broker."""

import logging
import time
from contextlib import closing

from lipwire.events import Health
from lipwire.service.mqtt.broker import Broker, Connection
from lipwire.service.mqtt.topics import Topics, status_of
from lipwire.service.subscriber import Subscriber

SUBSCRIPTIONS = ("command.", "expression.", "wake.", "health.")
_OFFLINE_AFTER_S = 3.5  # three missed health events
_TICK_S = 0.25
_log = logging.getLogger(__name__)


def run_bridge(
    events: Subscriber, broker: Broker, *, prefix: str, name: str | None, discovery_prefix: str | None
) -> None:
    """Run until interrupted. It starts with the daemon's first health event, which names the board."""
    health = next(event for event in events if isinstance(event, Health))
    heard_s = time.monotonic()
    topics = Topics(prefix, name or health.source or "board", discovery_prefix)
    availability = topics.of("availability")
    discovery = topics.discovery(health.intents)
    _log.info("Publishing under %s", topics.of(""))

    with closing(Connection(broker, topics.unique_id, will=(availability, b"offline"))) as connection:
        while True:
            event = events.receive(_TICK_S)
            if isinstance(event, Health):
                if event.intents != health.intents:
                    discovery = topics.discovery(event.intents)
                health, heard_s = event, time.monotonic()

            connection.check()
            for topic, payload in discovery:
                connection.retain(topic, payload)
            connection.retain(topics.of("status"), status_of(health))
            is_alive = time.monotonic() - heard_s < _OFFLINE_AFTER_S
            connection.retain(availability, b"online" if is_alive else b"offline")

            if event and (messages := topics.messages(event)) and not connection.send(messages):
                _log.warning("%s: is not answering, so a %s event was dropped.", broker, event.type)
