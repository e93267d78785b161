"""Recognize from a microphone that sounddevice opens, at its own rate. Usage: python microphone.py [MODEL]"""

import sys

import sounddevice

from lipwire import Recognizer, load_model

recognizer = Recognizer(load_model(sys.argv[1] if sys.argv[1:] else "builtin"))
with sounddevice.InputStream(channels=1) as microphone:
    stream = recognizer.stream(sample_rate=microphone.samplerate)
    while True:
        samples, _overflowed = microphone.read(round(0.08 * microphone.samplerate))
        for event in stream.feed(samples):
            if event.type == "command":
                print(event.intent, event.slots, flush=True)
