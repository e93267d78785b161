"""Events on standard output: JSON lines for a program, a readable line for a person."""

import sys
from collections.abc import Iterable, Iterator

import msgspec

from lipwire.events import (
    Command,
    DeviceHealth,
    Event,
    Expression,
    Health,
    Heard,
    Partial,
    Rejected,
    Release,
    Speaker,
    slot_text,
)
from lipwire.text import printable


def print_event(event: Event) -> None:
    print_result(event, describe(event))


def print_result(value: object, line: str) -> None:
    """`line` on a terminal, and `value` anywhere else."""
    if sys.stdout.isatty():
        print(printable(line), flush=True)
    else:
        print_json(value)


def print_json(value: object) -> None:
    """One line of UTF-8, whatever the locale, sent on at once."""
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()


def without_repeats(events: Iterable[Event]) -> Iterator[Event]:
    """Leave out each health event that has no news for a person."""
    shown: dict[str, object] = {}
    for event in events:
        if isinstance(event, Health):
            news = (event.boot, event.ok, event.muted, event.model, event.mic.state, event.camera.state)
            if shown.get(event.source) == news:
                continue
            shown[event.source] = news
        yield event


def describe(event: Event) -> str:
    at_s = event.stream_s if isinstance(event, Health) else getattr(event, "start_s", None)
    when = "" if at_s is None else f"{at_s:8.2f} s"
    return "  ".join(filter(None, [event.source, when, f"{event.type:10}", *_details(event)]))


def _details(event: Event) -> list[str]:
    match event:
        case Command():
            slots = (f"{name}={slot_text(value)}" for name, value in event.slots.items())
            return [f'"{event.text}"', f"intent={event.intent}", *slots, _evidence(event)]
        case Rejected():
            return [f'"{event.text}"', event.reason, _evidence(event)]
        case Heard():
            return [f'"{event.text}"', _evidence(event)]
        case Partial():
            return [f"{event.text} ..."]
        case Expression():
            return [event.name, f"({event.confidence:.0%})"]
        case Release():
            return [event.name, f"after {event.held_s:.1f} s"]
        case Speaker():
            return [event.speaker or f"unknown (nearest: {event.nearest})"]
        case Health():
            level = "" if event.mic.level_db is None else f" at {event.mic.level_db:.0f} dB"
            rate = f" at {event.camera.fps:.0f} fps" if event.camera.fps else ""
            return [
                "muted" if event.muted else "",
                f"mic {_state(event.mic)}{level}",
                f"camera {_state(event.camera)}{rate}",
                "face in view" if event.face_in_view else "",
                f"lag {event.lag_s:.2f} s  cpu {event.cpu_percent:.0f}%  {event.memory_mb:.0f} MB",
            ]
    return []


def _evidence(event: Heard) -> str:
    return f"({', '.join(filter(None, [f'{event.confidence:.0%}', '+'.join(event.streams), event.speaker]))})"


def _state(device: DeviceHealth) -> str:
    return f"{device.state} ({device.problem})" if device.problem else device.state
