"""A model made ready to run."""

from collections.abc import Callable

from lipwire.errors import InputError
from lipwire.expressions.shape import STEP_S
from lipwire.expressions.watcher import Watcher
from lipwire.inputs import SAMPLE_RATE, Use
from lipwire.intake import SoundIntake
from lipwire.model.schema import Model
from lipwire.recognition.acoustic import AcousticModel
from lipwire.recognition.commands import CommandSpotter
from lipwire.recognition.graph import DecodingGraph
from lipwire.recognition.rescoring import Hypothesis
from lipwire.recognition.stream import Stream
from lipwire.recognition.video import VideoFrontEnd
from lipwire.speakers.voices import SpeakerNamer
from lipwire.vision.types import MESH_INTERVAL_S


class Recognizer:
    """Immutable, so any number of streams and threads can share one."""

    def __init__(self, model: Model) -> None:
        if not (model.speech or model.expressions):
            raise InputError(
                "this model knows speakers but no words. Use `lipwire identify`, or train with texts."
            )
        self.model = model
        self._uses = model.speech.uses if model.speech else ()
        self.hears = Use.AUDIO in self._uses
        self.reads_lips = Use.LIPS in self._uses or model.expressions is not None  # a camera alone will do
        self.watches = model.face is not None
        self._graph = model.speech and DecodingGraph(model.grammar, model.speech)
        self._acoustic = model.speech and AcousticModel(model.speech)
        self._namer = SpeakerNamer(model.voices) if model.voices else None

    def stream(
        self,
        use: Use = Use.BOTH,
        *,
        sample_rate: float = SAMPLE_RATE,
        video_offset_s: float | None = None,
        observer: Callable[[Hypothesis], None] | None = None,
    ) -> Stream:
        """A new stream. `Use.BOTH` is all that the model has; with no microphone, choose `Use.LIPS`.

        Expressions are seen in any pictures that are fed, whichever streams decide the words.
        `sample_rate` is that of the sound that will be fed, in Hz.
        `video_offset_s` is how much later than its sound a picture is stamped; by default it is estimated.
        `observer` is shown every rescored candidate, whatever becomes of it.
        """
        use = Use(use)
        if use is Use.AUDIO and not self.hears:
            raise InputError(
                "this model was trained without sound. Use lips, or train on clips that have sound."
            )
        if use is Use.LIPS and not self.reads_lips:
            raise InputError(
                "this model was trained without video. Use sound, or train on clips that have video."
            )
        model, video, words = self.model, None, None
        reading = self.reads_lips and use is not Use.AUDIO
        if model.face and (model.expressions or model.grammar.requires_lips or reading):
            video = VideoFrontEnd(model.face, STEP_S if model.expressions else MESH_INTERVAL_S)
        if self._graph and self._acoustic and (use is Use.BOTH or use in self._uses):
            words = CommandSpotter(
                model, self._graph, self._acoustic, self._namer, use, video_offset_s, observer
            )
        watcher = Watcher(model.expressions) if model.expressions else None
        return Stream(SoundIntake(sample_rate), words, video, watcher)
