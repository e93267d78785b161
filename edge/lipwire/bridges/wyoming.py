"""A model as Wyoming's wake-word and speech-to-text services, for Home Assistant's voice pipelines.

The protocol has no authentication. So this offers nothing but recognition, and bounds what a client can cost.
"""

import asyncio
import ipaddress
import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, cast
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct
from wyoming import asr, audio, info, ping, wake
from wyoming.error import Error
from wyoming.event import Event as Message
from wyoming.event import async_read_event, async_write_event

from lipwire import __version__
from lipwire.bridges.settings import WyomingSettings
from lipwire.devices.pcm import PcmDecoder, PcmFormat
from lipwire.errors import InputError
from lipwire.events import Command, Event, Partial, Rejected, Wake
from lipwire.inputs import Use
from lipwire.intake import HIGHEST_RATE_HZ, LOWEST_RATE_HZ
from lipwire.recognition.recognizer import Recognizer

MOST_CONNECTIONS = 32  # a house has a few satellites, and each uses one or two
LARGEST_PART_BYTES = 2**21  # of a message's data, and of its payload: a minute of 16 kHz sound at once
LONGEST_UTTERANCE_S = 60  # talk that keeps resembling a command must not hold a pipeline for ever
_LONGEST_WORD_S = 2.0  # so long may pass in mid-command with no new partial
STALLED_AFTER_S = 5.0  # a satellite that is streaming sends many messages a second
_LEAST_STEP_S = 0.08  # chunks may be 10 ms, and decoding each alone would mostly be overhead
_MOST_STEP_S = 0.5  # then the other clients get a turn
_ENCODING_OF_WIDTH = {1: "U8", 2: "S16_LE", 3: "S24_3LE", 4: "S32_LE"}
_log = logging.getLogger(__name__)


class _Format(Struct, frozen=True):
    rate: Annotated[int, Meta(ge=LOWEST_RATE_HZ, le=HIGHEST_RATE_HZ)]
    width: Annotated[int, Meta(ge=1, le=4)]
    channels: Annotated[int, Meta(ge=1, le=16)]


class _Detect(Struct):
    names: set[str] | None = None


class _Stamped(Struct):
    timestamp: Annotated[float, Meta(ge=-1e15, le=1e15)] | None = None


def parse_uri(uri: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(uri)
        if parts.scheme == "tcp" and parts.hostname and parts.port and not parts.path.strip("/"):
            return parts.hostname.encode("idna").decode(), parts.port
    raise InputError(f"{uri!r} is not an address to listen on. Write it like {WyomingSettings().uri}.")


def describe(recognizer: Recognizer, language: str) -> info.Info:
    """What the model offers. One with no wake phrase offers each of its intents as a wake word."""
    if not recognizer.hears:
        raise InputError("this model was trained without sound, and Wyoming carries nothing else.")
    grammar, languages = recognizer.model.grammar, [language]

    def about(name: str) -> tuple[str, info.Attribution, bool, str, str]:
        return name, info.Attribution("lipwire", ""), True, name, __version__

    names = [grammar.wake] if grammar.wake else list(grammar.intents)
    wake_words = [info.WakeModel(*about(name), languages, phrase=name) for name in names]
    # A voice detector that knows no words takes the wake word's echo for the command, and stops too soon.
    transcriber = info.AsrProgram(
        *about("lipwire"), [info.AsrModel(*about("commands"), languages)], requires_external_vad=False
    )
    return info.Info(
        asr=[transcriber] if grammar.intents else [], wake=[info.WakeProgram(*about("lipwire"), wake_words)]
    )


class _Sound:
    """One run of sound, from `audio-start` to `audio-stop`."""

    def __init__(self, recognizer: Recognizer, form: _Format, *, awake: bool) -> None:
        self.format = form
        self.stream = recognizer.stream(Use.AUDIO)
        self.answered = False  # by a detection or a transcript
        self.promising_s = 0.0  # when it last sounded like the start of a command
        self._awake = awake
        self._decoder = PcmDecoder(PcmFormat(_ENCODING_OF_WIDTH[form.width], form.rate, form.channels))
        self._bytes_a_second = form.rate * form.width * form.channels
        self._waiting = b""

    def hear(self, pcm: bytes, *, last: bool) -> Iterator[list[Event]]:
        """The events of each short step through the sound."""
        self._waiting += pcm
        if len(self._waiting) < _LEAST_STEP_S * self._bytes_a_second and not last:
            return
        waiting, self._waiting, step = self._waiting, b"", round(_MOST_STEP_S * self._bytes_a_second)
        for first in range(0, len(waiting), step):
            if self._awake:  # at every step, since a model's wake window may be 0
                self.stream.listen()
            yield [*self.stream.feed(self._decoder.decode(waiting[first : first + step]))]
        if last:
            yield [*self.stream.feed(self._decoder.drain()), *self.stream.finish()]


class Session:
    """One client's side of the protocol, with no I/O. Bad messages raise ValueError.

    Sound is searched for wake words after `detect`, and transcribed after `transcribe`. Before either, it
    is searched if the model has a wake phrase. Each run of sound gets one transcript, as soon as a command
    or a near miss has ended, or none has begun within the wake window.
    """

    def __init__(self, recognizer: Recognizer, offer: Message) -> None:
        self._recognizer, self._offer = recognizer, offer
        self._grammar = recognizer.model.grammar
        self._detecting = bool(self._grammar.wake)
        self._wanted: set[str] | None = None
        self._sound: _Sound | None = None

    def answer(self, message: Message) -> Iterator[Message | None]:
        """The replies, with a None wherever other clients should get a turn."""
        kind = message.type
        if audio.AudioChunk.is_type(kind):
            form = msgspec.convert(message.data, _Format)
            sound = self._sound or self._start(form)
            if form != sound.format:
                raise ValueError("the sound's format changed with no audio-start")
            timestamp_ms = msgspec.convert(message.data, _Stamped).timestamp
            yield from self._hear(sound, message.payload or b"", timestamp_ms)
        elif audio.AudioStart.is_type(kind):
            self._sound = None  # the chunks carry the format too, and theirs counts
        elif audio.AudioStop.is_type(kind):
            yield from self._stop()
        elif wake.Detect.is_type(kind) or asr.Transcribe.is_type(kind):
            self._detecting, self._wanted = (
                wake.Detect.is_type(kind),
                msgspec.convert(message.data, _Detect).names,
            )
            self._sound = None
        elif info.Describe.is_type(kind):
            yield self._offer
        elif ping.Ping.is_type(kind):
            yield ping.Pong(ping.Ping.from_event(message).text).event()

    def _start(self, form: _Format) -> _Sound:
        # Whoever asks for a transcript has heard a wake word already, perhaps another one.
        self._sound = _Sound(self._recognizer, form, awake=not self._detecting)
        return self._sound

    def _stop(self) -> Iterator[Message | None]:
        sound, self._sound = self._sound, None
        if sound:
            yield from self._hear(sound, b"", None, last=True)
        if not (sound and sound.answered):
            yield (wake.NotDetected() if self._detecting else asr.Transcript("")).event()

    def _hear(
        self, sound: _Sound, pcm: bytes, timestamp_ms: float | None, *, last: bool = False
    ) -> Iterator[Message | None]:
        if sound.answered and not self._detecting:
            return
        for events in sound.hear(pcm, last=last):
            if self._detecting:
                for detection in self._detections(events, timestamp_ms):
                    sound.answered = True
                    yield detection.event()
            elif (text := self._transcript(sound, events)) is not None:
                sound.answered = True
                yield asr.Transcript(text).event()
                return
            yield None

    def _detections(self, events: list[Event], timestamp_ms: float | None) -> Iterator[wake.Detection]:
        for event in events:
            match event:
                case Wake() if self._grammar.wake:
                    name = self._grammar.wake
                case Command() if not self._grammar.wake:
                    name = event.intent
                case _:
                    continue
            if not self._wanted or name in self._wanted:
                at_ms = 1000 * event.decided_s if timestamp_ms is None else timestamp_ms
                yield wake.Detection(name, round(at_ms), event.speaker)

    def _transcript(self, sound: _Sound, events: list[Event]) -> str | None:
        """None while it is too early to say."""
        for event in events:
            match event:
                case Command():
                    return event.text
                case Rejected() if event.start_s > _LEAST_STEP_S:  # or it may be the end of the wake word
                    return ""
                case Partial():
                    sound.promising_s = event.decided_s
        due_s = max(self._grammar.wake_window_s, sound.promising_s) + self._grammar.pause_s + _LONGEST_WORD_S
        return "" if sound.stream.time_s > min(due_s, LONGEST_UTTERANCE_S) else None


class _BoundedReader:
    """The library reads whatever length a message claims."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self.readline = reader.readline  # asyncio limits this one, to 64 KiB
        self._reader = reader

    async def readexactly(self, count: int) -> bytes:
        if count > LARGEST_PART_BYTES:
            raise OverflowError(f"a message is over the limit of {LARGEST_PART_BYTES} bytes")
        return await self._reader.readexactly(count)


class Server:
    """All clients share one recognizer and one thread, and take turns at it."""

    def __init__(self, recognizer: Recognizer, settings: WyomingSettings) -> None:
        self._recognizer, self._uri = recognizer, settings.uri
        self._address = parse_uri(settings.uri)
        self._offer = describe(recognizer, settings.language).event()
        self._active_s: dict[asyncio.StreamWriter, float] = {}  # when each client last got anywhere

    async def run(self) -> None:
        """Until cancelled."""
        try:
            server = await asyncio.start_server(self._attend, *self._address)
        except OSError as error:
            problem = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise InputError(
                f"{self._uri}: cannot be listened on ({problem}). Give a free port on this machine."
            ) from error
        if not all(ipaddress.ip_address(each.getsockname()[0]).is_loopback for each in server.sockets):
            _log.warning("Wyoming has no login or encryption: anyone who can reach this port can use it.")
        if self._recognizer.model.grammar.requires_lips:
            _log.warning("Wyoming carries no pictures, so intents with require_lips are never accepted.")
        _log.info("ready on %s", self._uri)
        try:
            await asyncio.Future()  # `serve_forever` would wait for idle clients before it stopped
        finally:
            server.close()

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            self._admit(writer)
            await self._converse(cast(asyncio.StreamReader, _BoundedReader(reader)), writer)
        except (EOFError, OSError, asyncio.CancelledError):
            pass  # it has gone, or we are going
        except (ValueError, OverflowError) as error:
            _log.warning("dropped %s: %s", (writer.get_extra_info("peername") or "?")[0], error)
            with suppress(OSError):
                await async_write_event(Error(str(error)).event(), writer)
        finally:
            self._active_s.pop(writer, None)
            if writer.transport.get_write_buffer_size():  # it reads nothing, and `close` would wait for it
                writer.transport.abort()
            writer.close()

    def _admit(self, writer: asyncio.StreamWriter) -> None:
        """A quiet client may stay until its place is needed: a satellite may send only when it hears talk."""
        if len(self._active_s) >= MOST_CONNECTIONS:
            quietest = min(self._active_s, key=self._active_s.__getitem__)
            if time.monotonic() - self._active_s[quietest] < STALLED_AFTER_S:
                raise OverflowError(f"there are {MOST_CONNECTIONS} clients already")
            del self._active_s[quietest]
            quietest.transport.abort()
        self._active_s[writer] = time.monotonic()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session = Session(self._recognizer, self._offer)
        while message := await _read(reader):
            for reply in session.answer(message):
                await (async_write_event(reply, writer) if reply else asyncio.sleep(0))
                if writer.is_closing():
                    return
                self._active_s[writer] = time.monotonic()


async def _read(reader: asyncio.StreamReader) -> Message | None:
    """The next message. The library gives None for the end, and for anything that is not JSON."""
    try:
        message = await async_read_event(reader)
        if message and not isinstance(message.data, dict):
            raise TypeError
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise ValueError("that is not a Wyoming message") from error
    return message
