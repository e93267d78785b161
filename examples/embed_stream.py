"""Recognize inside your own program, with no daemon.

Usage: arecord -q -t raw -f S16_LE -r 16000 | python embed_stream.py [MODEL]
"""

import sys
from collections.abc import Iterable

import numpy as np

from lipwire import AnyEvent, Recognizer, load_model


def act_on(events: Iterable[AnyEvent]) -> None:
    for event in events:
        if event.type == "command":
            print(event.intent, event.slots, f"at {event.start_s:.2f} s", flush=True)


stream = Recognizer(load_model(sys.argv[1] if sys.argv[1:] else "builtin")).stream()
while block := sys.stdin.buffer.read(2560):
    act_on(stream.feed(np.frombuffer(block, "<i2")))
act_on(stream.finish())
