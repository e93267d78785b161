"""Kept apart so that --help can list the choices without loading numpy."""

from enum import StrEnum


class Pace(StrEnum):
    """What starts and ends a take."""

    VOICE = "voice"
    KEY = "key"
    COUNTDOWN = "countdown"
