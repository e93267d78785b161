"""Both services in a process of their own, driven by the wyoming library's client."""

import asyncio
import json
import socket
import subprocess
from contextlib import AsyncExitStack, contextmanager, suppress

import numpy as np
import pytest
import soxr
from msgspec.structs import replace

pytest.importorskip("wyoming")
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping
from wyoming.wake import Detect

from lipwire import InputError, Recognizer, load_model
from lipwire.bridges import wyoming
from lipwire.bridges.settings import WyomingSettings
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.inputs import SAMPLE_RATE
from lipwire.model.file import save_model
from support import LIPWIRE, free_port, lipwire

DEMO = read_audio(DEMO_CLIP)


@contextmanager
def served(model):
    port = free_port()
    command = [*LIPWIRE, "wyoming", model, "--uri", f"tcp://127.0.0.1:{port}", "--language", "en-GB"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "ready" in process.stderr.readline()
            yield port
            with socket.create_connection(("127.0.0.1", port)):  # an idle client does not hold up the end
                process.terminate()
                assert process.wait(20) == 0
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()


@pytest.fixture(scope="module")
def port():
    with served("builtin") as port:
        yield port


@pytest.fixture(scope="module")
def said(demo_commands):
    """The sound of each command, with little before or after it, as a satellite cuts it."""
    spans = {one.text: (one.start_s - 0.3, one.end_s + 0.15) for one in demo_commands}
    assert len(spans) >= 3
    return {text: DEMO[round(a * SAMPLE_RATE) : round(b * SAMPLE_RATE)] for text, (a, b) in spans.items()}


def sound(samples, rate=16_000, width=2, channels=1, chunk_bytes=1000):
    frames = np.zeros((round(len(samples) * rate / SAMPLE_RATE), channels))
    frames[:, -1] = soxr.resample(samples, SAMPLE_RATE, rate)[: len(frames)]
    words = np.round(frames * 2 ** (8 * width - 1)).astype("<i4") + (128 if width == 1 else 0)
    pcm = words.view(np.uint8).reshape(-1, 4)[:, :width].tobytes()
    starts = range(0, len(pcm), chunk_bytes)
    chunks = [AudioChunk(rate, width, channels, pcm[first : first + chunk_bytes]) for first in starts]
    return [AudioStart(rate, width, channels), *chunks, AudioStop()]


async def exchange(client, *messages):
    """All the replies, up to that of a last ping."""
    for message in (*messages, Ping()):
        await client.write_event(message if isinstance(message, Event) else message.event())
        await asyncio.sleep(0)
    replies = []
    while (reply := await client.read_event()) and reply.type != "pong":
        replies.append(reply)
    return replies


async def call(port, *messages):
    async with AsyncTcpClient("127.0.0.1", port) as client:
        return await exchange(client, *messages)


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 60))


def texts(replies):
    return [Transcript.from_event(reply).text for reply in replies]


def test_it_offers_recognition_and_nothing_else(port):
    offer = Info.from_event(*run(call(port, Event("run-satellite"), Event("synthesize"), Describe())))
    assert offer.asr[0].models[0].languages == ["en-GB"]
    assert [word.name for word in offer.wake[0].models] == list(load_model("builtin").grammar.intents)
    assert not (offer.tts or offer.handle or offer.intent or offer.satellite)


@pytest.mark.parametrize(
    "form", [(16_000, 2, 1), (16_000, 1, 1), (22_050, 3, 1), (44_100, 2, 2), (48_000, 4, 2, 2**21)], ids=str
)
def test_a_command_is_transcribed_in_any_format(port, said, form):
    loud = said["stop"] / np.abs(said["stop"]).max() * 0.9
    assert texts(run(call(port, Transcribe(), *sound(loud, *form)))) == ["stop"]


def test_talk_that_is_no_command_gives_an_empty_transcript(port, said, demo_commands):
    sentence = DEMO[round((demo_commands[-1].end_s + 0.5) * SAMPLE_RATE) :]
    assert np.abs(sentence).max() > 0.3 * np.abs(DEMO).max()
    turns = [Transcribe(), *sound(sentence), *sound(said["stop"]), AudioStop()]
    assert texts(run(call(port, *turns))) == ["", "stop", ""]


def test_only_the_wake_words_that_were_asked_for_are_detected(port, said, demo_commands):
    [stop] = [one for one in demo_commands if one.text == "stop"]
    [detection] = run(call(port, Detect(["stop"]), *sound(DEMO)[:-1]))  # with the sound still running
    assert (detection.type, detection.data["name"]) == ("detection", "stop")
    assert 0 < detection.data["timestamp"] / 1000 - stop.end_s < 1
    assert [reply.type for reply in run(call(port, Detect(["stop"]), *sound(said["left"])))] == [
        "not-detected"
    ]
    assert len(run(call(port, Detect(), *sound(DEMO)))) == len(demo_commands)


def test_a_wake_phrase_is_the_one_wake_word_and_a_transcript_does_not_need_it(said, tmp_path):
    model = load_model("builtin")
    intents = {name: intent for name, intent in model.grammar.intents.items() if name != "left"}
    save_model(
        replace(model, grammar=replace(model.grammar, wake="left", intents=intents)), tmp_path / "m.lwm"
    )
    late = np.concatenate((np.resize(DEMO[:3200], 4 * SAMPLE_RATE), said["stop"]))  # after a long pause
    with served(tmp_path / "m.lwm") as port:
        offer = Info.from_event(*run(call(port, Describe())))
        assert [word.phrase for word in offer.wake[0].models] == ["left"]
        assert [reply.data["name"] for reply in run(call(port, *sound(DEMO)))] == ["left"]
        assert texts(run(call(port, Transcribe(), *sound(late, chunk_bytes=2**20)))) == ["stop"]


def test_ten_satellites_at_once_each_get_their_own_words(port, said):
    wanted = (list(said) * 10)[:10]

    async def all_at_once():
        return await asyncio.gather(*(call(port, Transcribe(), *sound(said[text])) for text in wanted))

    assert [texts(replies) for replies in run(all_at_once())] == [[text] for text in wanted]


def test_clients_that_stall_hold_up_nobody(port, said):
    with (
        socket.create_connection(("127.0.0.1", port)) as in_mid_message,
        socket.create_connection(("127.0.0.1", port), timeout=0.5) as never_reading,
    ):
        in_mid_message.sendall(b'{"type": "audio-chunk", "payload_length": 1000}\nonly this much')
        with suppress(TimeoutError):
            never_reading.sendall(b'{"type": "describe"}\n' * 20_000)
        assert texts(run(call(port, Transcribe(), *sound(said["stop"])))) == ["stop"]


def chunk_of(**data):
    return json.dumps(
        {"type": "audio-chunk", "data": {"rate": 16000, "width": 2, "channels": 1} | data}
    ).encode()


@pytest.mark.parametrize(
    ("rubbish", "complaint"),
    [
        (b"GET / HTTP/1.1", None),
        (bytes(range(256)), None),
        (b"x" * 70_000, None),
        (b"[" * 50_000, "not a Wyoming message"),
        (b"[1, 2]", "not a Wyoming message"),
        (b'{"data": {}}', "not a Wyoming message"),
        (b'{"type": "ping", "data": 7}', "not a Wyoming message"),
        (b'{"type": "ping", "payload_length": "many"}', "not a Wyoming message"),
        (b'{"type": "audio-chunk", "payload_length": 1000000000000}', "over the limit"),
        (b'{"type": "detect", "data_length": 1000000000000}', "over the limit"),
        (b'{"type": "detect", "data": {"names": 7}}', "names"),
        (chunk_of(rate=1), "rate"),
        (chunk_of(width=0), "width"),
        (chunk_of(channels=None), "channels"),
        (chunk_of() + b"\n" + chunk_of(rate=8000), "format changed"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_rubbish_ends_only_its_own_connection(port, rubbish, complaint):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as client, suppress(ConnectionResetError):
        client.sendall(rubbish + b"\n")
        reply = client.makefile().read()
        assert complaint in reply if complaint else not reply
    assert run(call(port, Describe()))


def test_one_transcript_comes_without_waiting_for_the_sound_to_stop(port, demo_commands):
    assert not Info.from_event(*run(call(port, Describe()))).asr[0].requires_external_vad
    assert texts(run(call(port, Transcribe(), *sound(DEMO)[:-1]))) == [demo_commands[0].text]
    assert texts(run(call(port, Transcribe(), *sound(DEMO)))) == [demo_commands[0].text]
    assert texts(run(call(port, Transcribe(), *sound(np.zeros(5 * SAMPLE_RATE))[:-1]))) == []
    assert texts(run(call(port, Transcribe(), *sound(np.zeros(9 * SAMPLE_RATE))[:-1]))) == [""]


def test_a_full_server_refuses_a_newcomer_until_a_client_has_stalled(monkeypatch):
    port = free_port()
    server = wyoming.Server(Recognizer(load_model("builtin")), WyomingSettings(f"tcp://127.0.0.1:{port}"))

    async def crowd():
        running = asyncio.create_task(server.run())
        await asyncio.sleep(0.1)
        async with AsyncExitStack() as clients:
            connected = []
            for _ in range(wyoming.MOST_CONNECTIONS):
                connected.append(await clients.enter_async_context(AsyncTcpClient("127.0.0.1", port)))
                await exchange(connected[-1])
            monkeypatch.setattr(wyoming, "STALLED_AFTER_S", 600)
            async with AsyncTcpClient("127.0.0.1", port) as newcomer:
                assert (await newcomer.read_event()).type == "error"
            monkeypatch.setattr(wyoming, "STALLED_AFTER_S", 0)
            await exchange(connected[0])
            assert await call(port, Describe())
            assert await connected[1].read_event() is None  # the quietest
            assert await exchange(connected[0], Describe())
        running.cancel()

    run(crowd())


def test_the_default_is_loopback_and_a_bad_address_is_named(port):
    assert wyoming.parse_uri(WyomingSettings().uri)[0] == "127.0.0.1"
    for uri in (
        "127.0.0.1:10350",
        "tcp://:10350",
        "tcp://host",
        "tcp://host:99999",
        "stdio://",
        "tcp://a..b:1",
    ):
        with pytest.raises(InputError, match="Write it like"):
            wyoming.parse_uri(uri)
    taken = lipwire("wyoming", "builtin", "--uri", f"tcp://127.0.0.1:{port}", timeout=60)
    assert (taken.returncode, "in use" in taken.stderr) == (2, True)
