"""Which topics one board's events go to, and what Home Assistant is told about them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from lipwire.errors import InputError
from lipwire.events import Command, Event, Expression, Health, Wake
from lipwire.text import percent_encode, quoted

_MAX_LEVEL_CHARACTERS = 1000  # encoded, two such levels stay far below MQTT's 65,535 bytes


def checked_prefix(prefix: str, option: str) -> str:
    prefix = prefix.strip("/")
    if not prefix or prefix.startswith("$") or {"+", "#"} & set(prefix) or not prefix.isprintable():
        raise InputError(
            f"{option} {quoted(prefix)}: is not a topic. Use a name without +, # or a leading $."
        )
    return prefix


def status_of(health: Health) -> bytes:
    return b"problem" if not health.ok else b"muted" if health.muted else b"listening"


def _level(name: str) -> str:
    """One level of a topic, whatever the name holds."""
    return percent_encode(name[:_MAX_LEVEL_CHARACTERS])


@dataclass(frozen=True, slots=True)
class Topics:
    prefix: str
    board: str
    discovery_prefix: str | None  # None leaves Home Assistant out

    @property
    def unique_id(self) -> str:
        """Letters and digits, and at most 23: what both Home Assistant and any broker must accept."""
        return "lipwire" + hashlib.sha256(self.of("").encode()).hexdigest()[:16]

    def of(self, *levels: str) -> str:
        return "/".join([self.prefix, *map(_level, (self.board, *levels))])

    def messages(self, event: Event) -> list[tuple[str, bytes]]:
        payload = msgspec.json.encode(event)
        match event:
            case Command():
                messages = [(self.of("command", event.intent), payload)]
                if self.discovery_prefix:
                    messages.append((self.of("event"), _home_assistant_event(event)))
                return messages
            case Expression():
                return [(self.of("expression", event.name), payload)]
            case Wake():
                return [(self.of("wake"), payload)]
        return []

    def discovery(self, intents: Sequence[str]) -> list[tuple[str, bytes]]:
        """A device with two entities. Users' names go only into fields that are not templates."""
        if not self.discovery_prefix:
            return []
        entities: dict[str, dict[str, object]] = {
            "event": {"name": "Command", "state_topic": self.of("event"), "event_types": list(intents)},
            "sensor": {"name": "Status", "state_topic": self.of("status"), "entity_category": "diagnostic"},
        }
        messages = []
        for kind, entity in entities.items():
            config = {
                "unique_id": f"{self.unique_id}_{kind}",
                "availability_topic": self.of("availability"),
                "device": {"identifiers": [self.unique_id], "name": self.board, "model": "lipwire"},
            }
            is_void = kind == "event" and not intents  # an empty payload removes the entity
            payload = b"" if is_void else msgspec.json.encode({**config, **entity})
            messages.append((f"{self.discovery_prefix}/{kind}/{self.unique_id}/config", payload))
        return messages


def _home_assistant_event(command: Command) -> bytes:
    details = {name: getattr(command, name) for name in ("text", "slots", "speaker", "confidence")}
    return msgspec.json.encode({"event_type": command.intent, **details})
