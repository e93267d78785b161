"""What `enrol` and `tune` decided about a model file, kept beside it so that its successors get the same.

A speaker's parameters depend on who else is enrolled, so an enrolment is kept as its sound and done again.
"""

import time
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.files import write_atomically
from lipwire.inputs import Use
from lipwire.model import codec
from lipwire.model.schema import Model
from lipwire.recordings.manifest import Take
from lipwire.text import normalise
from lipwire_export.data.clips import Clip
from lipwire_export.evaluation.tuning import thresholds_of, with_thresholds
from lipwire_export.progress import Progress
from lipwire_export.speakers.methods import Clustering
from lipwire_export.training.enrolment import enrol_clips, spelt_as_enrolled, without_speaker
from lipwire_export.training.options import Options

SUFFIX = ".edits"


class SpeakerEdit(Struct, frozen=True, eq=False):
    unix_s: float
    name: str
    sounds: tuple[Floats, ...] = ()  # none for someone who was removed
    clustering: Clustering = Options.clustering
    seed: int = 0


class ThresholdEdit(Struct, frozen=True):
    unix_s: float
    threshold: float
    lowered_by: float  # from the one that training set; 0 if it was raised

    def in_place_of(self, trained: float) -> float:
        """New words may need a higher threshold than the tuned ones did, and then they keep it."""
        return max(self.threshold, trained - self.lowered_by)


Key = TypeVar("Key")
Edit = TypeVar("Edit", SpeakerEdit, ThresholdEdit)


class Edits(Struct, frozen=True, eq=False):
    """The last decision about each speaker and each threshold."""

    speakers: dict[str, SpeakerEdit] = field(default_factory=dict)  # by normalised name
    thresholds: dict[Use, ThresholdEdit] = field(default_factory=dict)

    @property
    def enrolled(self) -> list[str]:
        return sorted(edit.name for edit in self.speakers.values() if edit.sounds)

    @property
    def removed(self) -> list[str]:
        return sorted(edit.name for edit in self.speakers.values() if not edit.sounds)

    def with_speakers(self, removed: Sequence[str], clips: Sequence[Clip], options: Options) -> "Edits":
        now_s = time.time()
        speakers = self.speakers | {normalise(name): SpeakerEdit(now_s, name) for name in removed}
        for name in dict.fromkeys(clip.take.speaker for clip in clips):
            sounds = tuple(c.sound for c in clips if c.take.speaker == name and c.sound is not None)
            speakers[normalise(name)] = SpeakerEdit(now_s, name, sounds, options.clustering, options.seed)
        return replace(self, speakers=speakers)

    def with_tuning(self, before: Model, after: Model) -> "Edits":
        thresholds, old = dict(self.thresholds), thresholds_of(before)
        for use, new in thresholds_of(after).items():
            if new != old[use]:
                lowered_by = old[use] - new + (thresholds[use].lowered_by if use in thresholds else 0)
                thresholds[use] = ThresholdEdit(time.time(), new, max(lowered_by, 0))
        return replace(self, thresholds=thresholds)

    def later_than(self, other: "Edits") -> "Edits":
        """Where a run and the model exported from it were both edited, the later decision stands."""
        return Edits(_later(self.speakers, other.speakers), _later(self.thresholds, other.thresholds))


def _later(edits: Mapping[Key, Edit], others: Mapping[Key, Edit]) -> dict[Key, Edit]:
    return {key: edit for key, edit in edits.items() if key not in others or edit.unix_s > others[key].unix_s}


def edits_path(model_path: Path) -> Path:
    return model_path.with_suffix(SUFFIX)


def load_edits(model_path: Path) -> Edits:
    path = edits_path(model_path)
    try:
        return codec.decode(path.read_bytes(), Edits) if path.exists() else Edits()
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path}: cannot be read ({error}). Restore it, or delete it and run `enrol` and `tune` again."
        ) from error


def save_edits(edits: Edits, model_path: Path) -> None:
    write_atomically(edits_path(model_path), codec.encode(edits), mode=0o600)  # it holds people's speech


def reapply(edits: Edits, model: Model, model_path: Path, progress: Progress) -> Model:
    """`model`, about to be written to `model_path`, with the edits of the file that it replaces."""
    source = edits_path(model_path)
    for name in edits.removed:
        if model.voices and spelt_as_enrolled(name, model) in model.voices.names:
            try:
                model = without_speaker(model, name)
            except InputError as error:
                raise InputError(f"{source}: removes a speaker, but {error}") from error
    enrolments = sorted((edit for edit in edits.speakers.values() if edit.sounds), key=lambda e: e.unix_s)
    for _, [*together] in groupby(enrolments, key=lambda edit: edit.unix_s):
        clips = [
            Clip(Take(source, spelt_as_enrolled(edit.name, model), ""), sound, None)
            for edit in together
            for sound in edit.sounds
        ]
        options = Options(clustering=together[0].clustering, seed=together[0].seed)
        model = replace(model, voices=enrol_clips(clips, None, options, progress, model.voices))
    trained = thresholds_of(model)
    tuned = {use: edit.in_place_of(trained[use]) for use, edit in edits.thresholds.items() if use in trained}
    kept = [
        *(f"{name} enrolled" for name in edits.enrolled),
        *(f"{name} removed" for name in edits.removed),
        *(f"the {use} threshold at {threshold:.2f}" for use, threshold in tuned.items()),
    ]
    if kept:
        progress.note(f"Kept from {source}: {', '.join(kept)}. Delete that file to undo this.")
    return with_thresholds(model, tuned) if tuned else model
