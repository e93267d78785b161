"""Offline voice commands that also read lips."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lipwire.errors import InputError
    from lipwire.inputs import Gap, Use, VideoFrame
    from lipwire.model.file import load_model
    from lipwire.recognition.recognizer import Recognizer
    from lipwire.recognition.stream import Stream
    from lipwire.service.subscriber import Subscriber

__all__ = ["Gap", "InputError", "Recognizer", "Stream", "Subscriber", "Use", "VideoFrame", "load_model"]

# Loaded on first use: a subscriber, or --help, should not pay for numpy.
_HOMES = {
    "Gap": "inputs",
    "InputError": "errors",
    "Recognizer": "recognition.recognizer",
    "Stream": "recognition.stream",
    "Subscriber": "service.subscriber",
    "Use": "inputs",
    "VideoFrame": "inputs",
    "load_model": "model.file",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'lipwire' has no attribute {name!r}")
    return getattr(import_module(f"lipwire.{_HOMES[name]}"), name)
