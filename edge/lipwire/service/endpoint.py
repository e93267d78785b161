"""ZeroMQ endpoints: their one spelling, and which stay on this machine."""

import ipaddress
import os
import re
import zlib
from pathlib import Path

from lipwire.errors import InputError
from lipwire.events import DEFAULT_ENDPOINT

_TCP = re.compile(r"tcp://(\[[\w:.%]+\]|[\w.*-]+):(\d{1,5})", re.ASCII)


def normalise(endpoint: str) -> str:
    """One spelling for each endpoint, in a form that can be bound."""
    if re.fullmatch(r"ipc://[^@*].*", endpoint):
        return f"ipc://{Path(endpoint[6:]).absolute()}"
    tcp = _TCP.fullmatch(endpoint)
    if not tcp or not 0 < int(tcp[2]) < 65536:
        raise InputError(f"{endpoint!r} is not an endpoint. Write it like {DEFAULT_ENDPOINT} or ipc://PATH.")
    return f"tcp://{'127.0.0.1' if tcp[1] == 'localhost' else tcp[1]}:{int(tcp[2])}"


def from_this_machine(bind: str) -> str:
    """Where a program on the daemon's own machine connects."""
    return re.sub(r"^tcp://(0\.0\.0\.0|\*):", "tcp://127.0.0.1:", normalise(bind)).replace(
        "//[::]:", "//[::1]:"
    )


def short_name(endpoint: str) -> str:
    """For the files of the daemon that publishes there."""
    endpoint = normalise(endpoint)
    return f"{re.split('[:/]', endpoint)[-1][:12]}-{zlib.crc32(os.fsencode(endpoint)):08x}"


def is_local(endpoint: str) -> bool:
    """Whether no other machine could reach a normalised endpoint. In doubt, one could."""
    tcp = _TCP.fullmatch(endpoint)
    try:
        return not tcp or ipaddress.ip_address(tcp[1].strip("[]")).is_loopback
    except ValueError:
        return False
