"""The prepared clips: what prepare.py writes and train.py reads. It needs nothing from lipwire."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

PICTURES, PICTURES_A_SECOND = 75, 25  # every GRID clip lasts three seconds
FRAMES, FRAMES_A_SECOND = 150, 50
CROP_SHAPE = (32, 48)
WIDE_SHAPE = (48, 64)  # the crop, with room to move it
PHONES = (
    "SIL AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W Y Z ZH"
).split()
_STEPS_A_DECADE = 25  # 0.4 dB, so that one byte spans 100 dB


def encode_levels(powers: np.ndarray) -> np.ndarray:
    decades = np.log10(powers / (powers.max() + 1e-20) + 1e-12)
    return np.clip(np.rint(255 + _STEPS_A_DECADE * decades), 0, 255).astype(np.uint8)


class Corpus(NamedTuple):
    talkers: np.ndarray  # (clips,)
    pictures: Tensor  # (clips, PICTURES, *WIDE_SHAPE), grey bytes
    powers: Tensor  # (clips, FRAMES, bands), 1 at each clip's peak
    states: Tensor  # (clips, FRAMES): thirds of phones, or -1
    geometry: Tensor  # (clips, PICTURES, measures), NaN where the mesh was not run
    noise: Tensor  # (frames, bands): talk and noises, end to end

    @staticmethod
    def read(path: Path, device: str) -> "Corpus":
        with np.load(path) as stored:
            jpegs = np.split(stored["jpegs"], stored["jpeg_ends"][:-1])
            pictures = np.array([cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE) for jpeg in jpegs])
            powers, noise = (
                10 ** ((stored[name].astype(np.float32) - 255) / _STEPS_A_DECADE)
                for name in ("levels", "noise")
            )
            arrays = (
                pictures.reshape(-1, PICTURES, *WIDE_SHAPE),
                powers,
                stored["states"].astype(np.int64),
                stored["geometry"].astype(np.float32),
                noise,
            )
            return Corpus(stored["talkers"], *(torch.from_numpy(array).to(device) for array in arrays))
