"""Rooms, microphones and noise for whole batches, in PyTorch, for the recipes that train networks.

Sounds are (batch, samples) at 16 kHz. Every row gets its own draw.
"""

import math

import torch
from torch import Tensor, fft
from torch.nn import functional

from lipwire.inputs import FRAME_SAMPLES, SAMPLE_RATE

_KNOTS = 12  # of a random frequency response, evenly spread over the seven octaves up to 8 kHz


def uniform(like: Tensor, low: float, high: float) -> Tensor:
    """(batch, 1)."""
    return low + (high - low) * torch.rand(len(like), 1, device=like.device)


def chance(like: Tensor, share: float) -> Tensor:
    return uniform(like, 0, 1) < share


def from_db(decibels: Tensor) -> Tensor:
    return 10 ** (decibels / 20)


def at_unit_power(sounds: Tensor) -> Tensor:
    return sounds * (sounds.square().mean(1, keepdim=True) + 1e-12).rsqrt()


def speech_level(sounds: Tensor) -> Tensor:
    """(batch, 1): the RMS of the frames within 20 dB of the loudest."""
    powers = functional.avg_pool1d(sounds.square()[:, None], FRAME_SAMPLES)[:, 0]
    loud = powers >= powers.amax(1, keepdim=True) / 100
    return ((powers * loud).sum(1, keepdim=True) / loud.sum(1, keepdim=True) + 1e-12).sqrt()


def resample(sounds: Tensor, samples: int) -> Tensor:
    """Play the sounds in that many samples. Pace, pitch and formants all move."""
    return fft.irfft(fft.rfft(sounds), samples) * (samples / sounds.shape[1])


def excerpts(store: Tensor, count: int, samples: int) -> Tensor:
    """Random stretches of one long recording."""
    starts = torch.randint(len(store) - samples, (count,), device=store.device)
    return store.unfold(0, samples, 1)[starts].float()


def _hertz(sounds: Tensor) -> Tensor:
    return fft.rfftfreq(sounds.shape[1], 1 / SAMPLE_RATE, device=sounds.device)


def colour(sounds: Tensor, ripple_db: float, slope_db: float) -> Tensor:
    """(batch, bins): smooth random responses, whose slopes spread by `slope_db` an octave."""
    place = torch.log2(_hertz(sounds).clamp(min=62.5) / 62.5) * ((_KNOTS - 1) / 7)
    knots = torch.arange(_KNOTS, device=sounds.device)
    gains_db = torch.randn(len(sounds), _KNOTS + 1, device=sounds.device)
    gains_db = ripple_db * gains_db[:, 1:] + slope_db * gains_db[:, :1] * (knots / (_KNOTS - 1) * 7 - 4)
    return from_db(gains_db @ (1 - (place - knots[:, None]).abs()).clamp(min=0))


def band(sounds: Tensor, low_hz: Tensor, high_hz: Tensor, order: Tensor) -> Tensor:
    """(batch, bins): Butterworth band-pass responses."""
    hertz = _hertz(sounds) + 1
    return ((1 + (low_hz / hertz) ** (2 * order)) * (1 + (hertz / high_hz) ** (2 * order))).rsqrt()


def filtered(sounds: Tensor, response: Tensor) -> Tensor:
    return fft.irfft(fft.rfft(sounds) * response, sounds.shape[1])


def microphones(sounds: Tensor, telephone_share: float = 0.08) -> Tensor:
    """Coloured; a quarter without bass or treble; some through a telephone's band."""
    cheap, telephone = chance(sounds, 0.25), chance(sounds, telephone_share)
    low_hz = torch.where(telephone, uniform(sounds, 50, 400), 10 + cheap * uniform(sounds, 0, 300))
    high_hz = torch.where(
        telephone, uniform(sounds, 3000, 4000), 30_000 - cheap * uniform(sounds, 22_000, 26_000)
    )
    order = torch.where(telephone, uniform(sounds, 4, 9), uniform(sounds, 1, 4))
    return filtered(
        sounds, colour(sounds, 3, 1.2) ** uniform(sounds, 0, 1.3) * band(sounds, low_hz, high_hz, order)
    )


def rooms(sounds: Tensor, share: float) -> Tensor:
    """Early reflections and a tail that falls 60 dB in 0.15 to 1.2 s, at -15 to 12 dB to the voice."""
    time_s = torch.arange(SAMPLE_RATE, device=sounds.device) / SAMPLE_RATE
    decay_s = uniform(sounds, math.log(0.15), math.log(1.2)).exp()
    noise = torch.randn(len(sounds), SAMPLE_RATE, device=sounds.device)
    density = (time_s / uniform(sounds, 0.01, 0.12)).square().clamp(0.01, 1)  # reflections come ever faster
    noise = (
        noise * (torch.rand_like(noise) < density) * density.rsqrt() * (time_s > uniform(sounds, 0, 0.006))
    )
    bass = filtered(noise, 1 / (1 + (_hertz(noise) / uniform(sounds, 800, 4000)) ** 2))
    # Walls and air take the treble first.
    tail = bass * 1e-3 ** (time_s / decay_s) + (noise - bass) * 1e-3 ** (
        time_s / decay_s * uniform(sounds, 1, 2.2)
    )
    response = functional.normalize(tail) * from_db(uniform(sounds, -15, 12)) * chance(sounds, share)
    response[:, 0] = 1
    size = 1 << (sounds.shape[1] + SAMPLE_RATE).bit_length()
    wet = fft.irfft(fft.rfft(sounds, size) * fft.rfft(functional.normalize(response), size))
    return wet[:, : sounds.shape[1]]


def whispered(sounds: Tensor) -> Tensor:
    """Each frame's spectral envelope, with less bass, driven by noise."""
    window = torch.hann_window(400, device=sounds.device)
    powers = torch.stft(sounds, 400, 100, window=window, return_complex=True).abs().square()
    envelope = functional.avg_pool2d(powers[:, None], (7, 1), 1, (3, 0))[:, 0].sqrt()
    tilt = torch.linspace(0.05, 2, 201, device=sounds.device).clamp(max=1.4) ** uniform(sounds, 0.3, 1.1)
    hiss = torch.stft(torch.randn_like(sounds), 400, 100, window=window, return_complex=True)
    breath = torch.istft(hiss * envelope * tilt[:, :, None], 400, 100, window=window, length=sounds.shape[1])
    return breath * speech_level(sounds) / speech_level(breath)


def noise_beds(noise: Tensor, talk: Tensor, count: int, samples: int) -> Tensor:
    """At unit power: one or two recoloured stretches of `noise`, or a babble of four to eight from `talk`."""
    beds, second = at_unit_power(excerpts(noise, 2 * count, samples)).chunk(2)
    beds = beds + second * chance(beds, 0.4) * uniform(beds, 0, 1)
    crowds = count // 6
    voices = at_unit_power(excerpts(talk, 8 * crowds, samples)).view(crowds, 8, samples)
    present = torch.arange(8, device=talk.device) < uniform(voices, 3.5, 8)
    beds[torch.randperm(count, device=talk.device)[:crowds]] = (voices * present[:, :, None]).sum(1)
    return at_unit_power(filtered(beds, colour(beds, 4, 1.5) ** uniform(beds, 0, 1.3)))


def clipped(sounds: Tensor, share: float) -> Tensor:
    """Overdriven by up to 18 dB."""
    limit = sounds.abs().amax(1, keepdim=True) * from_db(-uniform(sounds, 2, 18) * chance(sounds, share))
    return sounds.clamp(-limit, limit)
