"""Offline voice commands that also read lips."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "AnyEvent", "Command", "Event", "Expression", "Gap", "Health", "InputError", "Lost", "Notice", "Partial",
    "Recognizer", "Rejected", "Release", "Silent", "Speaker", "Stale", "Stream", "Subscriber", "Use",
    "VideoFrame", "Wake", "Word", "load_model",
]  # fmt: skip

if TYPE_CHECKING:
    from lipwire.client.delivery import Lost, Notice, Silent, Stale
    from lipwire.client.subscriber import Subscriber
    from lipwire.errors import InputError
    from lipwire.events import (
        AnyEvent,
        Command,
        Event,
        Expression,
        Health,
        Partial,
        Rejected,
        Release,
        Speaker,
        Wake,
        Word,
    )
    from lipwire.inputs import Gap, Use, VideoFrame
    from lipwire.model.file import load_model
    from lipwire.recognition.recognizer import Recognizer
    from lipwire.recognition.stream import Stream
else:
    # Loaded on first use: a subscriber, or --help, should not pay for numpy. The rest are events.
    _HOMES = {
        "Gap": "inputs",
        "InputError": "errors",
        "Recognizer": "recognition.recognizer",
        "Stream": "recognition.stream",
        "Subscriber": "client.subscriber",
        "Use": "inputs",
        "VideoFrame": "inputs",
        "load_model": "model.file",
        **dict.fromkeys(("Lost", "Notice", "Silent", "Stale"), "client.delivery"),
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'lipwire' has no attribute {name!r}")
        return getattr(import_module(f"lipwire.{_HOMES.get(name, 'events')}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
