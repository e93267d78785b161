"""Add what read books lack to the corpus: short phrases, rare words and numbers, spoken by Kokoro.

    python -m recipes.synthetic CORPUS VOICES [--minutes 90]

VOICES is the `voices` folder of the npm package kokoro-js. Each clip has a new blend of two voices.
"""

import argparse
import json
import random
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import soxr
from huggingface_hub import hf_hub_download

from lipwire.grammar.numbers import wordings_of
from lipwire.inputs import SAMPLE_RATE
from lipwire_export.spelling import dictionary
from recipes.corpora import Row, add_to_manifest, write_opus

_MODEL = "onnx-community/Kokoro-82M-v1.0-ONNX"
_MODEL_RATE = 24_000
_TO_KOKORO = dict(
    zip(
        "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW "
        "V W Y Z ZH".split(),
        "ɑ æ ʌ ɔ W I b ʧ d ð ɛ ɜɹ A f ɡ h ɪ i ʤ k l m n ŋ O Y p ɹ s ʃ t θ ʊ u v w j z ʒ".split(),
        strict=True,
    )
) | {"AH0": "ə", "ER0": "əɹ"}
_STRESS = {"1": "ˈ", "2": "ˌ"}
_SMALL_WORDS = "a an and the of to for with in on off at my some it is".split()


def phonetic(word: str) -> str:
    phones = dictionary()[word][0].split()
    return "".join(_STRESS.get(one[-1], "") + (_TO_KOKORO.get(one) or _TO_KOKORO[one[:-1]]) for one in phones)


def phrase(words: list[str], weights: list[float], rng: random.Random) -> list[str]:
    kind = rng.random()
    if kind < 0.25:
        numbers = [rng.randrange(rng.choice((10, 20, 100, 100, 2000))) for _ in range(rng.randint(1, 4))]
        return " ".join(rng.choice(wordings_of(number)) for number in numbers).split()
    chosen = rng.choices(words, cum_weights=weights, k=1 if kind < 0.45 else rng.randint(2, 5))
    return [one for word in chosen for one in [rng.choice(_SMALL_WORDS)] * (rng.random() < 0.25) + [word]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("voices", type=Path)
    parser.add_argument("--minutes", type=float, default=90)
    arguments = parser.parse_args()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(hf_hub_download(_MODEL, "onnx/model.onnx"), options)
    tokens = json.loads(Path(hf_hub_download(_MODEL, "tokenizer.json")).read_text())["model"]["vocab"]
    voices = {
        path.stem: np.fromfile(path, "<f4").reshape(-1, 256)
        for path in sorted(arguments.voices.glob("*.bin"))
    }
    american = [name for name in voices if name.startswith("a")]
    # Whisper's tokenizer numbers its pieces by frequency, which makes it a list of common words.
    pieces = json.loads(Path(hf_hub_download("openai/whisper-small", "vocab.json")).read_text())
    words = [one[1:] for one in sorted(pieces, key=pieces.get) if len(one) > 3 and one[0] == "Ġ"]
    words = [word for word in words if word in dictionary()]
    weights = np.cumsum(1 / np.sqrt(np.arange(len(words)) + 300)).tolist()

    rng, spoken_s, number = random.Random(0), 0.0, 0
    while spoken_s < 60 * arguments.minutes:
        phrases = [phrase(words, weights, rng) for _ in range(rng.randint(2, 4))]
        text = " ".join(" ".join(map(phonetic, one)) + rng.choice("..?!,") for one in phrases)
        first, second, share = rng.choice(american), rng.choice(list(voices)), rng.uniform(-0.2, 0.8)
        style = ((1 - share) * voices[first] + share * voices[second])[len(text)][None]
        inputs = {
            "input_ids": np.array([[0, *(tokens[sign] for sign in text), 0]]),
            "style": style.astype(np.float32),
            "speed": np.array([rng.uniform(0.9, 1.35)], np.float32),
        }
        path, said = Path("synthetic", f"{number:05}.opus"), " ".join(map(" ".join, phrases))
        if not (arguments.corpus / path).exists():  # so that it can be stopped, and go on later
            samples = soxr.resample(model.run(None, inputs)[0].ravel(), _MODEL_RATE, SAMPLE_RATE)
            write_opus(arguments.corpus / path, samples)
            add_to_manifest(arguments.corpus, [Row(path, "", said, "en", "synthetic", "train")])
        spoken_s, number = spoken_s + soundfile.info(arguments.corpus / path).duration, number + 1


if __name__ == "__main__":
    main()
