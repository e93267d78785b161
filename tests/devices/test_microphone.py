import os
import shlex
import sys
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

from lipwire.bundled import DEMO_CLIP
from lipwire.devices import alsa
from lipwire.devices.cards import CardChoice
from lipwire.devices.child import DeviceError
from lipwire.devices.media import read_audio
from lipwire.devices.microphone import Microphone
from lipwire.devices.pcm import PcmFormat
from lipwire.devices.settings import MicSettings
from lipwire.devices.watch import Watch

# A cheap USB microphone: like arecord, it refuses a wrong format and only warns of a wrong rate.
ARECORD = """
import sys, time
asked = dict(option.split("=", 1) for option in sys.argv[1:] if "=" in option)
if asked["--device"] == "default":
    sys.exit("arecord: main:831: audio open error: No such file or directory")
print("FORMAT:  S16_LE\\nCHANNELS: 1\\nRATE: [8000 96000]", file=sys.stderr)
if (asked["--format"], asked["--channels"]) != ("S16_LE", "1"):
    sys.exit("arecord: set_params:1352: Sample format non available")
if asked["--rate"] != "44100":
    print("Warning: rate is not accurate (requested = 48000Hz, got = 44100Hz)", file=sys.stderr)
sys.stdout.buffer.write(b"\\x00\\x20" * 44100)
sys.stdout.flush()
time.sleep(60)
"""


def offer(formats, channels, rate):
    return f"ACCESS:  RW_INTERLEAVED\nFORMAT:  {formats}\nCHANNELS: {channels}\nRATE: {rate}\n".encode()


def read_until(mic, done):
    blocks, deadline_s = [], time.monotonic() + 20
    while not done(sum(map(len, blocks))):
        assert time.monotonic() < deadline_s
        blocks.append(mic.read(time.monotonic()))
        time.sleep(0.01)
    return np.concatenate(blocks)


def open_mic(device, **settings):
    return closing(Microphone(MicSettings(device, **settings), time.monotonic()))


@pytest.mark.parametrize(
    ("offered", "channel", "expected"),
    [
        (offer("S32_LE", "2", "48000"), 0, ("S32_LE", 48_000, 2)),
        (offer("S16_LE S24_3LE", "1", "[8000 44100]"), 0, ("S24_3LE", 44_100, 1)),
        (offer("S16_LE", "6", "16000"), 0, ("S16_LE", 16_000, 6)),
        (offer("U8 S16_LE S32_LE", "[1 32]", "ALL"), 4, ("S32_LE", 48_000, 5)),
        (offer("S16_LE", "[1 2]", "[8000 48000]") + offer("S16_LE", "1", "8000"), 0, ("S16_LE", 48_000, 2)),
        (b"audio open error: Device or resource busy", 0, alsa.USUAL_FORMAT),
    ],
)
def test_the_format_is_one_that_the_card_offers(offered, channel, expected):
    assert alsa.native_format(offered, alsa.USUAL_FORMAT, channel) == expected


def test_what_a_card_cannot_do_is_explained():
    with pytest.raises(DeviceError, match="plughw"):
        alsa.native_format(offer("MU_LAW", "1", "8000"), alsa.USUAL_FORMAT, 0)
    with pytest.raises(DeviceError, match="lower `channel`"):
        alsa.native_format(offer("S16_LE", "[1 2]", "8000"), alsa.USUAL_FORMAT, 2)


def test_cards_that_record_are_listed_by_name(tmp_path):
    for card, name, pcm in [("card0", "Headphones", "pcm0p"), ("card3", "Device", "pcm1c")]:
        (tmp_path / card / pcm).mkdir(parents=True)
        (tmp_path / card / "id").write_text(f"{name}\n")
    assert alsa.capture_cards(tmp_path) == ["hw:CARD=Device,DEV=1"]


def test_auto_finds_the_card_and_its_format(tmp_path, monkeypatch):
    (tmp_path / "arecord").write_text(f"#!{sys.executable}\n{ARECORD}")
    (tmp_path / "arecord").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(alsa, "capture_cards", lambda: ["hw:CARD=Device,DEV=0"])
    with open_mic("auto", gain_db=6.02) as mic:
        samples = read_until(mic, lambda count: count > 15_000)
        assert (mic.device, mic.pcm) == ("hw:CARD=Device,DEV=0", PcmFormat("S16_LE", 44_100, 1))
    assert len(samples) <= 16_000
    assert np.median(samples) == pytest.approx(0.5, abs=0.001)


@pytest.fixture
def choice(monkeypatch):
    """`auto` has been through ALSA's default, and has had sound from the headset for a minute."""
    choice = CardChoice()
    choice.plugged_in = ["headset", "webcam"]
    monkeypatch.setattr(alsa, "capture_cards", lambda: list(choice.plugged_in))
    choice.failed(0)
    choice.delivered(60)
    return choice


def test_auto_stays_with_a_card_that_overran_or_is_busy(choice):
    for now_s in range(60, 120):
        choice.failed(now_s)
        assert choice.device == "headset"


def test_another_card_stands_in_only_while_the_first_is_unplugged(choice):
    choice.plugged_in.remove("headset")
    choice.failed(61)
    assert choice.device == "headset"
    for now_s in (70, 71):
        choice.failed(now_s)
    choice.delivered(72)
    assert (choice.goes_back(73), choice.device) == (False, "webcam")
    choice.plugged_in.append("headset")
    assert (choice.goes_back(75), choice.device) == (True, "headset")


def test_a_microphone_that_is_stuck_at_one_value_is_not_ok():
    with open_mic("command:while printf %0640d 0; do sleep 0.02; done") as mic:
        assert read_until(mic, lambda _: mic.watch.state(time.monotonic())[0] == "silent").all()


def test_a_command_that_slips_a_byte_is_heard_again(tmp_path):
    sound = np.round(read_audio(DEMO_CLIP)[:8000] * 32768).astype("<i2")
    (tmp_path / "slipped").write_bytes(sound.tobytes()[1:])
    with open_mic(f"command:cat {tmp_path}/slipped; sleep 60") as mic:
        assert np.array_equal(read_until(mic, lambda count: count >= 7999) * 32768, sound[1:])


def test_a_missing_arecord_names_its_package(monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    with open_mic("default") as mic:
        mic.read(time.monotonic())
        assert "alsa-utils" in mic.watch.state(time.monotonic())[1]


def test_a_flood_on_standard_error_does_not_stop_the_sound():
    with open_mic("command:head -c 400000 /dev/zero >&2; head -c 3200 /dev/zero; sleep 60") as mic:
        assert len(read_until(mic, lambda count: count >= 1600)) == 1600


def test_closing_ends_a_whole_pipeline(tmp_path):
    pid_file = shlex.quote(str(tmp_path / "pid"))
    with open_mic(f"command:sleep 60 & echo $! > {pid_file}; echo ab; wait") as mic:
        read_until(mic, bool)
        grandchild = psutil.Process(int((tmp_path / "pid").read_text()))
    _, alive = psutil.wait_procs([grandchild], timeout=0.5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_a_device_that_has_become_slow_to_start_is_waited_for_in_the_end():
    watch, waits_s = Watch(0.0), []
    watch.delivered(0.1, blank=False)
    for now_s in range(10, 200, 10):
        watch.failed("nothing arrives", now_s)
        watch.opened(now_s)
        waits_s.append(watch.give_up_at_s() - now_s)
    assert np.median(waits_s) < 2
    assert max(waits_s) == 10
