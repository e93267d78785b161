import random
import struct
import tracemalloc
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from lipwire.devices.media import MediaInfo, play, probe, read_audio
from lipwire.errors import InputError
from lipwire.inputs import SAMPLE_RATE, Gap, VideoFrame
from support import data_set

TIMES_MS = (0, 33, 70, 200, 240, 900, 1500)  # a variable frame rate, and pictures that outlast the sound


def tone(seconds, rate=SAMPLE_RATE):
    return (0.5 * np.sin(2 * np.pi * 440 * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def film(path, *, sound_at_s=(0,), codec="aac", times_ms=TIMES_MS):
    """Pictures that are white at the top left, and at each time 0.25 s of silence and then of tone."""
    with av.open(path, "w") as container:
        video = container.add_stream("mpeg4", width=64, height=32, time_base=Fraction(1, 1000))
        audio = container.add_stream(codec, rate=48_000, layout="mono") if sound_at_s else None
        image = np.zeros((32, 64, 3), np.uint8)
        image[:16, :16] = 255
        for time_ms in times_ms:
            picture = av.VideoFrame.from_ndarray(image)
            picture.pts, picture.time_base = time_ms, Fraction(1, 1000)
            container.mux(video.encode(picture))
        container.mux(video.encode())
        for start_s in sound_at_s:
            samples = np.concatenate([np.zeros(12_000, np.float32), tone(0.25, 48_000)])
            sound = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            sound.sample_rate, sound.pts, sound.time_base = 48_000, int(start_s * 48_000), Fraction(1, 48_000)
            container.mux(audio.encode(sound))
        if audio:
            container.mux(audio.encode())
    return path


def onset_s(samples):
    return np.argmax(np.abs(samples) > 0.2) / SAMPLE_RATE


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "libopus"), ("a.mov", "pcm_s16le")])
@pytest.mark.parametrize("start_s", [0, 0.05, 0.4])
def test_sound_and_pictures_share_one_clock(tmp_path, name, codec, start_s):
    path = film(tmp_path / name, sound_at_s=[start_s], codec=codec)
    clock, heard, times_s = 0, [], []
    for item in play(path):
        if isinstance(item, VideoFrame):
            assert clock == int(item.time_s * SAMPLE_RATE)
            times_s.append(item.time_s)
        else:
            heard.append(np.zeros(round(item.duration_s * SAMPLE_RATE)) if isinstance(item, Gap) else item)
            clock += len(heard[-1])
    assert times_s == pytest.approx(np.array(TIMES_MS) / 1000, abs=0.01)
    samples = read_audio(path)
    assert onset_s(samples) == pytest.approx(start_s + 0.25, abs=0.01)
    assert np.array_equal(np.concatenate(heard)[: len(samples)], samples)


def test_a_hole_in_the_sound_is_a_gap(tmp_path):
    path = film(tmp_path / "a.mkv", sound_at_s=[0, 2], codec="pcm_s16le")
    assert [item for item in play(path, video=False) if isinstance(item, Gap)] == [Gap(1.5)]
    with pytest.raises(InputError, match="timestamps jump"):
        read_audio(film(tmp_path / "b.mkv", sound_at_s=[0, 1e6], codec="pcm_s16le"))


def test_video_without_sound(tmp_path):
    path = film(tmp_path / "a.mp4", sound_at_s=())
    assert probe(path) == MediaInfo(has_audio=False, has_video=True)
    assert len(read_audio(path)) == 0
    assert sum(item.duration_s for item in play(path) if isinstance(item, Gap)) == pytest.approx(1.5)


def test_a_portrait_phone_video_is_turned_upright(tmp_path):
    content = bytearray(film(tmp_path / "a.mp4").read_bytes())
    quarter_turn_clockwise = (0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    struct.pack_into(">9i", content, content.index(b"tkhd") + 44, *quarter_turn_clockwise)
    (tmp_path / "a.mp4").write_bytes(content)
    image = next(play(tmp_path / "a.mp4")).image
    assert image.shape == (64, 32, 3)
    assert image[4, -4].min() > 200 > image[4, 4].max()


def test_cover_art_is_not_video(tmp_path):
    with av.open(tmp_path / "a.flac", "w") as container:
        audio = container.add_stream("flac", rate=SAMPLE_RATE, layout="mono")
        cover = container.add_stream("png", width=8, height=8, pix_fmt="rgb24")
        cover.disposition = av.stream.Disposition.attached_pic
        sound = av.AudioFrame.from_ndarray(tone(1)[None], "fltp", "mono")
        sound.sample_rate = SAMPLE_RATE
        container.mux([*cover.encode(av.VideoFrame(8, 8, "rgb24")), *audio.encode(sound), *audio.encode()])
    with av.open(tmp_path / "a.flac") as container:
        assert container.streams.video
    assert probe(tmp_path / "a.flac") == MediaInfo(has_audio=True, has_video=False)


@pytest.mark.parametrize("gains", [(1, 1), (0, 1), (1, 0.001), (1, -1), (0,) * 11 + (1,)])
def test_an_empty_or_reversed_channel_costs_nothing(tmp_path, gains):
    soundfile.write(tmp_path / "a.wav", np.outer(tone(9, 44_100), gains), 44_100)
    samples = read_audio(tmp_path / "a.wav")
    assert samples.dtype == np.float32
    assert np.abs(samples - tone(9))[100:-100].max() < 1e-3


@pytest.mark.parametrize("channels", [6, 8, 9])
def test_surround_sound(tmp_path, channels):
    soundfile.write(tmp_path / "a.ogg", np.outer(tone(1), np.ones(channels)), SAMPLE_RATE)
    assert np.std(read_audio(tmp_path / "a.ogg")) == pytest.approx(np.std(tone(1)), rel=0.1)


def test_samples_that_are_not_numbers_become_silence(tmp_path):
    soundfile.write(tmp_path / "a.wav", [0.5, np.nan, np.inf, -1e300, 0.25], SAMPLE_RATE, "DOUBLE")
    assert read_audio(tmp_path / "a.wav").tolist() == [0.5, 0, 0, 0, 0.25]


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3"])
def test_a_file_cut_short_gives_what_is_there(tmp_path, name):
    path = tmp_path / name
    soundfile.write(path, tone(10), SAMPLE_RATE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 | 1])
    assert 4 < len(read_audio(path)) / SAMPLE_RATE < 5.5


def test_a_long_file_plays_in_bounded_memory(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(600 * SAMPLE_RATE, np.int16), SAMPLE_RATE)
    tracemalloc.start()
    count = sum(map(len, play(tmp_path / "a.wav")))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 600 * SAMPLE_RATE and peak < 3e6


def test_a_path_is_only_ever_that_one_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", tone(1), SAMPLE_RATE)
    soundfile.write("b.mp3", tone(1), SAMPLE_RATE)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile a.wav\n")
    (tmp_path / "list.m3u8").write_text(
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nb.mp3\n#EXT-X-ENDLIST\n"
    )
    for name in ("list.wav", "list.m3u8", "concat:a.wav|a.wav", "."):
        with pytest.raises(InputError):
            read_audio(Path(name))
    assert len(read_audio(Path("a.wav").rename("take:1 %d?.wav"))) == SAMPLE_RATE


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "pcm_s16le")])
def test_no_damage_gives_a_traceback(tmp_path, name, codec):
    path, rng = film(tmp_path / name, codec=codec), random.Random(0)
    whole, refused = path.read_bytes(), 0
    for _ in range(100):
        content = bytearray(whole)
        for _ in range(8):
            content[rng.randrange(-1500, 1500)] = rng.randrange(256)  # where the headers are
        path.write_bytes(content)
        try:
            assert all(np.isfinite(item).all() for item in play(path) if isinstance(item, np.ndarray))
        except InputError as error:
            refused += name in str(error)
    assert 0 < refused < 100


def test_one_word_in_every_format_is_the_same_sound():
    folder = data_set("formats") / "same_word"
    reference = read_audio(folder / "stop_s16_16k.wav")
    for path in folder.iterdir():
        samples = read_audio(path)
        overlap = np.correlate(np.pad(samples[:15_900], 100), reference[:15_900])
        assert abs(overlap.argmax() - 100) <= 80, path
        assert overlap.max() > 0.9 * np.linalg.norm(samples) * np.linalg.norm(reference), path


def test_every_other_format_is_read_or_refused_by_name():
    refused = set()
    for path in data_set("formats").glob("*/*"):
        try:
            assert np.isfinite(read_audio(path)).all()
        except InputError as error:
            assert path.name in str(error) and ("empty" in str(error) or "unsupported" in str(error))
            refused.add(path.name)
    assert len(refused - {"LICENSE.txt"}) <= 4  # one empty, one at 1,234 Hz, two big-endian of 32 bits


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    with soundfile.SoundFile(tmp_path / "a.wav", "w", 16_000, 1) as file:
        file.title = "caf?"
        file.write(np.full(1600, 0.25))
    (tmp_path / "a.wav").write_bytes((tmp_path / "a.wav").read_bytes().replace(b"caf?", b"caf\xe9"))
    assert len(read_audio(tmp_path / "a.wav")) == 1600
