"""Who a model knows by voice: enrolled in training, or added and removed afterwards."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lipwire.errors import InputError
from lipwire.model.schema import Model
from lipwire.speakers.voices import Voices
from lipwire.text import normalise, quoted
from lipwire_export.data.background import Background
from lipwire_export.data.clips import Clip
from lipwire_export.progress import Progress
from lipwire_export.training.options import Options


def enrol_clips(
    clips: Sequence[Clip],
    background: Background | None,
    options: Options,
    progress: Progress,
    keep: Voices | None = None,
) -> Voices | None:
    """The clips' speakers beside those in `keep`, or None if that is nobody."""
    sounds = defaultdict(list)
    for clip in clips:
        if options.speakers and clip.take.speaker and clip.sound is not None:
            sounds[clip.take.speaker].append(clip.sound.astype(np.float32))
    if not sounds:
        return keep
    from lipwire_export.speakers.enrol import enrol

    progress.stage("Enrolling the speakers")
    voices = enrol(sounds, background, options.clustering, options.seed, keep)
    return voices if voices.names else None


def spelt_as_enrolled(name: str, model: Model) -> str:
    """The grammar matches speakers whatever their case, so "ana" is the enrolled "Ana"."""
    names = model.voices.names if model.voices else ()
    return name if name in names else next((one for one in names if normalise(one) == normalise(name)), name)


def without_speaker(model: Model, name: str) -> Model:
    if model.voices is None:
        raise InputError(f"nobody is enrolled, so {quoted(name)} cannot be removed.")
    voices = model.voices.without(spelt_as_enrolled(name, model))
    for intent_name, intent in model.grammar.intents.items():
        if normalise(name) in map(normalise, intent.speakers):
            raise InputError(
                f"intent {quoted(intent_name)} allows {quoted(name)}. Take the name out of its `speakers` "
                "and the person's rows out of the manifest, and train again."
            )
    return replace(model, voices=voices if voices.names else None)
