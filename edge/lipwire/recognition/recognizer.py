"""A model made ready to run."""

from collections.abc import Callable, Collection

from lipwire.errors import InputError
from lipwire.expressions.shape import STEP_S
from lipwire.expressions.watcher import Watcher
from lipwire.inputs import SAMPLE_RATE, Use
from lipwire.intake import SoundIntake
from lipwire.model.schema import Model
from lipwire.recognition.interpreter import Interpreter
from lipwire.recognition.judge import Trial
from lipwire.recognition.lexicon import Lexicon
from lipwire.recognition.sight import Sight
from lipwire.recognition.stream import Stream
from lipwire.search.viterbi import Path
from lipwire.speakers.voices import SpeakerNamer
from lipwire.vision.types import MESH_INTERVAL_S


class Recognizer:
    """Immutable, so any number of streams and threads can share one."""

    def __init__(self, model: Model, *, without: Collection[str] = ()) -> None:
        """Words in `without` are treated as never taught, which is how calibration meets unknown words."""
        if not (model.speech or model.expressions):
            raise InputError(
                "this model knows speakers but no words. Use `lipwire identify`, or train with texts."
            )
        self.model = model
        self._uses = model.speech.uses if model.speech else ()
        self.hears = Use.AUDIO in self._uses
        self.reads_lips = Use.LIPS in self._uses or model.expressions is not None  # a camera alone will do
        self.watches = model.face is not None
        self._lexicon = Lexicon(model.grammar, model.speech, without) if model.speech else None
        self._namer = SpeakerNamer(model.voices) if model.voices else None

    def words(self, path: Path) -> tuple[str, ...]:
        """The words of a path that an observer was shown."""
        return self._lexicon.words(path) if self._lexicon else ()

    def stream(
        self,
        use: Use = Use.BOTH,
        *,
        sample_rate: float = SAMPLE_RATE,
        video_offset_s: float | None = None,
        observer: Callable[[Trial], None] | None = None,
    ) -> Stream:
        """A new stream. `Use.BOTH` is all that the model has; with no microphone, choose `Use.LIPS`.

        Expressions are seen in any pictures that are fed, whichever streams decide the words.
        `sample_rate` is that of the sound that will be fed, in Hz.
        `video_offset_s` is how much later than its sound a picture is stamped; by default it is estimated.
        `observer` is shown every candidate, whatever becomes of it.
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
        model, sight, words = self.model, None, None
        reading = self.reads_lips and use is not Use.AUDIO
        if model.face and (model.expressions or model.grammar.requires_lips or reading):
            sight = Sight(model.face, video_offset_s, STEP_S if model.expressions else MESH_INTERVAL_S)
        if self._lexicon and (use is Use.BOTH or use in self._uses):
            words = Interpreter(model.grammar, self._lexicon, self._namer, sight, use, observer)
        watcher = Watcher(model.expressions) if model.expressions else None
        return Stream(SoundIntake(sample_rate), words, sight, watcher)
