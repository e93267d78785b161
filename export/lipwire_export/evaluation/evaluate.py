"""`evaluate`: an exported model on test takes and on background."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from lipwire.devices.media import probe
from lipwire.errors import InputError
from lipwire.inputs import Use
from lipwire.model.schema import Model
from lipwire.recordings.manifest import Take, read_background, read_takes
from lipwire.text import normalise
from lipwire_export.data.background import BUNDLED_BACKGROUND, Background, load_background
from lipwire_export.data.seen import unseen
from lipwire_export.evaluation.conditions import Noise, View
from lipwire_export.evaluation.figures import Results, false_alarms_of, figures_of, grouped
from lipwire_export.evaluation.room import Exposure, hear_room
from lipwire_export.evaluation.takes import Hearing, Staging, hear_takes
from lipwire_export.progress import Progress


@dataclass(frozen=True)
class Plan:
    views: Sequence[View]  # with none, each take gets all the streams that it and the model have
    levels: Sequence[float | None]
    noise: Noise
    seed: int = 0
    false_alarms: bool = True  # or else the background only gives the noise


@dataclass(frozen=True)
class Evaluation:
    model: Model
    hearings: list[Hearing]
    exposures: dict[Use, Exposure]
    noise: Noise | None  # None if every level is clean
    noise_is_bundled: bool

    def results(self) -> Results:
        enrolled = self.model.voices.names if self.model.voices else ()
        by_speaker = grouped(self.hearings, lambda one: (one.take.speaker, one.condition))
        return Results(
            self.noise,
            [
                figures_of(group, enrolled)
                for group in grouped(self.hearings, lambda one: one.condition).values()
            ],
            [figures_of(group, enrolled, speaker) for (speaker, _), group in by_speaker.items() if speaker],
            {use: false_alarms_of(exposure) for use, exposure in self.exposures.items()},
        )


def evaluate(
    model: Model, data: Path, backgrounds: Sequence[Path], plan: Plan, progress: Progress
) -> Evaluation:
    views, levels, noise = plan.views, plan.levels, plan.noise
    held_out = unseen(model, read_takes(data, "test"), lambda take: take.path, "takes", progress.warn)
    if not held_out:
        raise InputError(
            f"{data}: the model was trained on every take here. Give others: run `lipwire record --test`, "
            "or put test in a split column for some rows and train again."
        )
    takes = _with_views(model, held_out, views, data, progress)
    files = [path for one in backgrounds for path in read_background(one, "test")]
    files = unseen(model, files, Path, "background files", progress.warn)
    noisy = any(level is not None for level in levels)
    with TemporaryDirectory() as scratch:
        source = _noise_source(files, noise, Path(scratch), progress) if noisy else None
        progress.stage("Hearing the takes", total=len(takes))
        hearings = hear_takes(model, takes, Staging(levels, noise, source, plan.seed), progress.advance)
    exposures = {}
    if files and model.speech and plan.false_alarms:
        progress.stage("Listening to the background", total=len(files))
        wanted = {view.use for _, of_take in takes for view in of_take}
        wanted |= {Use.AUDIO} if Use.BOTH in wanted else set()  # it decides whenever no face is in view
        exposures = hear_room(
            model, files, [use for use in model.speech.uses if use in wanted], progress.advance
        )
        if wanted - {Use.AUDIO} - exposures.keys():
            progress.warn(
                "the background shows no face, so false alarms with a face in view are not measured."
            )
    return Evaluation(model, hearings, exposures, noise if noisy else None, not files)


def _noise_source(files: Sequence[Path], noise: Noise, scratch: Path, progress: Progress) -> Background:
    progress.stage("Reading the noise")
    audible = [path for path in files if probe(path).has_audio]
    source = load_background(audible or [BUNDLED_BACKGROUND], scratch)
    if (noise is Noise.RECORDED and not source.steady.any()) or (
        noise is Noise.BABBLE and source.steady.all()
    ):
        wanted = "talk" if noise is Noise.BABBLE else "steady noise"
        raise InputError(f"--noise {noise}: the background has no {wanted}. Add some with --background.")
    return source


def _with_views(
    model: Model, takes: Sequence[Take], wanted: Sequence[View], data: Path, progress: Progress
) -> list[tuple[Take, list[View]]]:
    """The takes that the model can say something about, each with the views that it can be tried in."""
    uses = model.speech.uses if model.speech else (Use.AUDIO,)
    if lacking := [view for view in wanted if view.use not in uses]:
        stream = "video" if Use.AUDIO in uses else "sound"
        raise InputError(f"--use {lacking[0]}: the model was trained without {stream}. Use {uses[0]}.")
    planned, errors = [], []
    for take in takes:
        try:
            possible = _possible_views(model, take)
        except InputError as error:
            errors.append(f"{take.place}: {error}")
            continue
        if views := [view for view in wanted if view in possible] if wanted else possible[:1]:
            planned.append((take, views))
    if errors:
        raise InputError("\n".join(errors))
    counts = Counter(view for _, views in planned for view in views)
    if unserved := [view for view in wanted if not counts[view]]:
        raise InputError(
            f"{data}: no test take has the text and the streams for --use {unserved[0]}. Add some."
        )
    if not planned:
        raise InputError(
            f"{data}: no test take has a text, a speaker or a stream that this model knows. Add some."
        )
    for tried in [counts[view] for view in wanted] or [len(planned)]:
        if tried < len(takes):
            progress.warn(
                f"{len(takes) - tried} of {len(takes)} takes are left out, for want of a stream, "
                "or of words or a speaker to check."
            )
            break
    return planned


def _possible_views(model: Model, take: Take) -> list[View]:
    """The fullest first."""
    media = probe(take.path)
    if normalise(take.text) in model.grammar.expressions:
        return []
    if not (model.speech and take.text):
        return [View.AUDIO] if model.voices and take.speaker and media.has_audio else []
    hears, sees = (
        bool(model.speech.first_pass and media.has_audio),
        bool(model.speech.lips and media.has_video),
    )
    able = {View.BOTH: hears and sees, View.COVERED: hears and sees, View.AUDIO: hears, View.LIPS: sees}
    return [view for view, is_able in able.items() if is_able]
