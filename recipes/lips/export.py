"""Calibrate the synchrony check on talkers whom its networks never saw, and write every set of networks.

    python -m recipes.lips.export WEIGHTS.safetensors OUT_FOLDER GRID OTHER_TALKERS

OUT_FOLDER/without-nobody.msgpack is the one to copy to edge/lipwire/bundled/lips.msgpack.
"""

import argparse
from pathlib import Path

import msgspec
import numpy as np
from safetensors import safe_open
from sklearn.linear_model import LogisticRegression

from lipwire.inputs import FRAME_SAMPLES
from lipwire.parts import face_parts
from lipwire.recordings.manifest import Take, read_takes
from lipwire.vision.synchrony import SynchronyModel
from lipwire.vision.tracker import MouthTracker
from recipes.lips.graphs import graphs
from recipes.lips.pairs import Pair, in_babble, pairs, read_sentence

CLIPS = 20  # of each talker
SNRS_DB = (40, 10, 0, -10)
GATED_SNR_DB = 10  # the threshold is set on this much noise or less
REFUSED_SHARE, STILL_SHARE = 0.03, 0.01  # of true single words, by each of the two tests
_ROUGH_SCALE = 0.05  # near the fitted one, so that lags are pooled as they will be


def calibrate(models: dict[str, SynchronyModel], takes: list[Take]) -> dict[str, float]:
    tracker, rng = MouthTracker(face_parts()), np.random.default_rng(0)
    trials: list[tuple[Pair, bool]] = []
    for without, model in models.items():
        for talker in sorted({take.speaker for take in takes} & set(without.split(","))):
            spoken = [take for take in takes if take.speaker == talker]
            sentences = [read_sentence(one, tracker, rng) for one in spoken[:: len(spoken) // CLIPS or 1]]
            for snr_db in SNRS_DB:
                noisy = in_babble(sentences, snr_db, rng)
                for length in ("sentence", "word", "word alone"):
                    gated = length != "sentence" and snr_db >= GATED_SNR_DB
                    trials += [(one, gated) for one in pairs(model, noisy, length) if one.face != "silent"]
    sums = [pair.check.log_odds(pair.samples, pair.start) / _ROUGH_SCALE for pair, _ in trials]
    inputs = np.column_stack((sums, [len(pair.samples) // FRAME_SAMPLES for pair, _ in trials]))
    own = np.array([pair.face == "own" for pair, _ in trials])
    fit = LogisticRegression(fit_intercept=False, class_weight="balanced").fit(inputs, own)
    true_words = fit.decision_function(inputs)[own & [gated for _, gated in trials]]
    scale, bias = fit.coef_[0].tolist()
    words = [pair for pair, gated in trials if gated and pair.face == "own"]
    movements = [pair.check.movement(pair.samples, pair.start) for pair in words]
    return {
        "scale": scale,
        "bias": bias,
        "threshold": float(np.quantile(true_words, REFUSED_SHARE)),
        "least_movement": float(np.quantile(movements, STILL_SHARE)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("weights", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("faces", type=Path, nargs="+")
    arguments = parser.parse_args()
    with safe_open(arguments.weights, "numpy") as file:
        sets = sorted({name.partition("/")[0] for name in file.keys()})  # noqa: SIM118 (not a dict)
    models = {one: SynchronyModel(*graphs(arguments.weights, one), _ROUGH_SCALE, 0, 0, 0) for one in sets}
    takes = [take for folder in arguments.faces for take in read_takes(folder / "manifest.csv", "train")]
    calibration = calibrate(models, takes)
    print(calibration)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for without, model in models.items():
        content = msgspec.msgpack.encode(msgspec.structs.replace(model, **calibration))
        (arguments.out / f"without-{without}.msgpack").write_bytes(content)


if __name__ == "__main__":
    main()
