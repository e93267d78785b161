"""Which topics one board's events go to, and what Home Assistant is told about them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from lipwire.errors import InputError
from lipwire.events import Command, Event, Expression, Health, Release, Wake
from lipwire.text import percent_encode, quoted

_MAX_LEVEL_CHARACTERS = 1000  # encoded, two such levels stay far below MQTT's 65,535 bytes
_ATTRIBUTES = ("text", "slots", "speaker", "confidence", "held_s")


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


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Topics:
    prefix: str
    board: str
    discovery_prefix: str | None  # None leaves Home Assistant out
    controls: bool = False

    @property
    def unique_id(self) -> str:
        """Letters and digits, and at most 23: what both Home Assistant and any broker must accept."""
        return f"lipwire{_digest(self.of(''))}"

    @property
    def optional_entities(self) -> str:
        """A filter for the announcements of the entities that come and go with the model and the options."""
        return f"{self.discovery_prefix}/+/{self.unique_id}/+/config"

    def of(self, *levels: str) -> str:
        return "/".join([self.prefix, *map(_level, (self.board, *levels))])

    def messages(self, event: Event) -> list[tuple[str, bytes]]:
        match event:
            case Command(intent=name) | Expression(name=name) | Release(name=name):
                topic = self.of(event.type, name)
            case Wake():
                topic = self.of("wake")
            case _:
                return []
        return [(topic, msgspec.json.encode(event)), *(self._states(event) if self.discovery_prefix else ())]

    def discovery(self, health: Health) -> dict[str, bytes]:
        """The device's entities, by the topic that announces each. An empty payload removes one."""
        if not self.discovery_prefix:
            return {}
        shared = {
            "availability_topic": self.of("availability"),
            "device": {"identifiers": [self.unique_id], "name": self.board, "model": "lipwire"},
        }
        announced = {f"{self.discovery_prefix}/event/{self.unique_id}/config": b""}
        for kind, part, entity in self._entities(health):
            place = "/".join(filter(None, (self.discovery_prefix, kind, self.unique_id, part, "config")))
            identity = {"unique_id": f"{self.unique_id}_{part or kind}"}
            announced[place] = msgspec.json.encode(identity | shared | entity)
        return announced

    def _entities(self, health: Health) -> Iterator[tuple[str, str, dict[str, object]]]:
        """Each one's kind, its name among the optional ones, and its own settings.

        Users' names go only into fields that are not templates.
        """

        def event(name: str, types: list[str], *levels: str) -> dict[str, object]:
            return {"name": name, "state_topic": self.of("event", *levels), "event_types": types}

        status = self.of("status")
        if health.intents:
            yield "event", "", event("Command", list(health.intents))
        yield "sensor", "", {"name": "Status", "state_topic": status, "entity_category": "diagnostic"}
        if health.wake:
            yield "event", "wake", event("Wake word", ["wake"], "wake")
        for name in health.expressions:
            entity = event(f"Expression {name}", ["expression", "release"], "expression", name)
            yield "event", f"expression_{_digest(name)}", entity
        if health.speaker_count and (health.intents or health.wake):
            yield (
                "sensor",
                "speaker",
                {"name": "Speaker", "state_topic": self.of("speaker"), "icon": "mdi:account-voice"},
            )
        if self.controls:
            mute = {"state_topic": self.of("mute"), "command_topic": self.of("mute", "set")}
            yield "switch", "mute", {"name": "Mute", "icon": "mdi:microphone-off", **mute}
            yield "button", "listen", {"name": "Listen", "command_topic": self.of("listen")}

    def _states(self, event: Command | Wake | Expression | Release) -> Iterator[tuple[str, bytes]]:
        """The same news, in the form that Home Assistant's entities take."""
        details = {name: getattr(event, name) for name in _ATTRIBUTES if hasattr(event, name)}
        if isinstance(event, Expression | Release):
            topic, event_type = self.of("event", "expression", event.name), str(event.type)
        else:
            # First, so that an automation on the event finds it up to date. "None" shows as unknown.
            yield self.of("speaker"), str(event.speaker).encode()
            topic, event_type = self.of("event", "wake"), "wake"
            if isinstance(event, Command):
                topic, event_type = self.of("event"), event.intent
        yield topic, msgspec.json.encode({"event_type": event_type, **details})
