import numpy as np
import pytest

from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.devices.meter import Meter, is_flat
from lipwire.devices.pcm import ByteAligner, PcmDecoder, PcmFormat

RAMP = np.linspace(-0.9, 0.9, 999)


def encode(samples, encoding):
    words = np.round(samples * 2**23).astype("<i4")
    return {
        "S16_LE": (words >> 8).astype("<i2"),
        "S32_LE": words << 8,
        "S24_LE": words & 0xFFFFFF,
        "S24_3LE": words.reshape(-1, 1).view(np.uint8)[:, :3],
        "FLOAT_LE": samples.astype("<f4"),
    }[encoding].tobytes()


def tone(hz, rate_hz):
    return 0.5 * np.sin(2 * np.pi * hz * np.arange(rate_hz) / rate_hz)


@pytest.mark.parametrize("encoding", ["S16_LE", "S32_LE", "S24_LE", "S24_3LE", "FLOAT_LE"])
def test_every_encoding_gives_the_same_samples_however_the_bytes_are_cut(encoding):
    data = encode(np.stack([-RAMP, RAMP], axis=1), encoding)
    decoder = PcmDecoder(PcmFormat(encoding, 16_000, 2), channel=1)
    samples = np.concatenate([decoder.decode(data[at : at + 7]) for at in range(0, len(data), 7)])
    assert samples.dtype == np.float32
    np.testing.assert_allclose(samples, RAMP, atol=4e-5)


@pytest.mark.parametrize("live", [0, 1])
def test_the_live_channel_is_found_and_keeps_its_level(live):
    frames = np.full((48_000, 2), 0.4)  # an empty I2S channel may sit at any constant
    frames[:, live] = tone(440, 48_000)
    samples = PcmDecoder(PcmFormat("S32_LE", 48_000, 2)).decode(encode(frames, "S32_LE"))
    assert len(samples) == pytest.approx(16_000, abs=700)
    assert samples.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.01)


def test_resampling_does_not_fold_high_notes_into_speech():
    samples = PcmDecoder(PcmFormat("S16_LE", 44_100, 1)).decode(encode(tone(13_000, 44_100), "S16_LE"))
    assert samples[1000:].std() < 1e-3


def test_the_meter_reads_the_last_second():
    meter = Meter()
    meter.add(np.ones(100), 0.0)
    meter.add(tone(440, 16_000), 2.0)
    assert meter.read_db(2.5) == (-9.0, -6.0)
    assert meter.read_db(4.0) == (None, None)


def through_aligner(data):
    aligner = ByteAligner()
    return b"".join(aligner.aligned(data[at : at + 2561]) for at in range(0, len(data), 2561))


@pytest.mark.parametrize(("gain", "step"), [(0.01, 1), (1, 1), (30, 1), (1, 256)])
def test_sound_that_has_not_slipped_is_left_alone(gain, step):
    samples = (read_audio(DEMO_CLIP) * gain * 32767).clip(-32767, 32767) // step * step
    data = samples.astype("<i2").tobytes()
    assert through_aligner(data) == data


@pytest.mark.parametrize("at", [9000, 9001, 50_000])
def test_a_lost_byte_spoils_only_a_moment(at):
    data = np.round(read_audio(DEMO_CLIP) * 32767).astype("<i2").tobytes()
    heard = through_aligner(data[:at] + data[at + 1 :])
    assert heard.endswith(data[at + 6000 :])


def test_a_stuck_converter_is_flat_after_resampling_and_a_faint_hiss_is_not():
    decoder = PcmDecoder(PcmFormat("S16_LE", 44_100, 1))
    decoder.decode(b"\xff\x7f" * 9000)
    assert is_flat(decoder.decode(b"\xff\x7f" * 9000))
    assert not is_flat(0.05 + np.random.default_rng(0).normal(0, 1e-5, 320))
