"""Put beside the corpus all else that the encoders' training reads, so that it needs no network.

python -m recipes.phones.prepare CORPUS
"""

import json
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

from lipwire_export.spelling import PHONES, spell
from recipes.phones.speech import read_manifest
from recipes.phones.teacher import LAYERS


def write_lexicon(corpus: Path) -> None:
    words = {word for row in read_manifest(corpus) for word in row["text"].split()}
    lexicon = {
        word: [[PHONES.index(phone) for phone in way] for way in ways]
        for word, ways in spell(sorted(words), {}).items()
    }
    (corpus / "lexicon.json").write_text(json.dumps(lexicon))


def write_teacher(corpus: Path) -> None:
    """The first layers of Whisper small's encoder, a byte a weight."""
    arrays = {}
    with safe_open(hf_hub_download("openai/whisper-small", "model.safetensors"), "numpy") as file:
        for key in file.keys():  # noqa: SIM118
            name = key.removeprefix("model.encoder.")
            if name == key or (name.startswith("layers.") and int(name.split(".")[1]) >= LAYERS):
                continue
            weights = file.get_tensor(key).astype(np.float32)
            if name.startswith("layers.") and weights.ndim == 2:
                arrays[f"{name}.scale"] = np.abs(weights).max(axis=1, keepdims=True) / 127
                arrays[name] = np.rint(weights / arrays[f"{name}.scale"]).astype(np.int8)
            else:
                arrays[name] = weights.astype(np.float16)
    np.savez_compressed(corpus / "teacher.npz", **arrays)


if __name__ == "__main__":
    write_lexicon(Path(sys.argv[1]))
    write_teacher(Path(sys.argv[1]))
