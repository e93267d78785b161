"""Opening models of format 1, whose words were scored against one background mixture.

They keep their front ends and Gaussians. They have no phone loop, so the verifier that they get judges a word
by how it beats that mixture, and other speech by its level. Training again gives a far more careful model.
"""

from typing import Any

import msgspec

from lipwire.bundled import synchrony_model

_ENCODER_FRAMES = 200  # the length of its table of positions
_SCALE = 0.25  # brings their scores to the range that the search's settings are given in
_SEARCH = {"head_start": 10.0, "word_penalty": 2.0, "filler_penalty": 0.0}
# Right words in the released samples have a similarity of 0.45 or more,
# and beat the mixture by over a nat a frame.
_WORD = {"weights": {"similarity": 12.0, "mean_llr": 0.5}, "bias": -6.5}
_UNRIVALLED = {"weights": {"margin_nats": 1.0}, "bias": 0.0}  # a tie is even odds
# Sound at a quarter of the words' own power, just before or after them, makes the odds even.
_ALONE = {"weights": {"level_before": -12.0, "level_after": -12.0}, "bias": 6.0}
_NO_SCORES = ["<f4", [0], b"", None]


def from_format_1(body: bytes | memoryview) -> bytes:
    """Raises `msgspec.DecodeError` if it is no model."""
    model = msgspec.msgpack.decode(body, type=dict[str, Any])
    model["voices"] = model.get("voices") and {"format_1": model["voices"]}
    try:
        if model.get("speech"):
            model["speech"] = _speech(model["speech"])
            model["synchrony"] = synchrony_model() if model["face"] else None
    except (KeyError, TypeError) as error:
        raise msgspec.DecodeError(f"its words are malformed: {error}") from error
    return msgspec.msgpack.encode(model)


def _speech(old: dict[str, Any]) -> dict[str, Any]:
    sound, second, lips = (_scaled(old[name]) for name in ("sound", "second_pass", "lips"))
    calibration = {
        "threshold": 0.0,
        "false_alarms_per_h": 0.0,
        "background_h": 0.0,
        "false_alarms_seen": 0,
        "held_out_scores": _NO_SCORES,
    }
    verifier = {
        "spelt": _WORD,
        "taught": _WORD,
        "unrivalled": _UNRIVALLED,
        "alone": _ALONE,
        "calibration": calibration,
    }
    return {
        "vocabulary": old["vocabulary"],
        "first_pass": sound,
        "second_pass": second and second | {"longest_frames": _ENCODER_FRAMES},
        "lips": lips and lips | {"front_end": {"components": lips["components"]}},
        "fusion": old["fusion"],
        "search": _SEARCH,
        "verifiers": dict.fromkeys(old["verifiers"], verifier),
    }


def _scaled(modality: dict[str, Any] | None) -> dict[str, Any] | None:
    return modality and modality | {"words": modality["emissions"] | {"scale": _SCALE}}
