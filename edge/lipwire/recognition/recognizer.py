"""A model made ready to run."""

from collections.abc import Callable, Collection

from lipwire.errors import InputError
from lipwire.inputs import Use
from lipwire.model.schema import Model
from lipwire.recognition.judge import Trial
from lipwire.recognition.lexicon import Lexicon
from lipwire.recognition.stream import Stream
from lipwire.search.viterbi import Path
from lipwire.speakers.voices import SpeakerNamer


class Recognizer:
    """Immutable, so any number of streams and threads can share one."""

    def __init__(self, model: Model, *, without: Collection[str] = ()) -> None:
        """Words in `without` are treated as never taught, which is how calibration meets unknown words."""
        if model.speech is None:
            raise InputError(
                "this model knows speakers but no words. Use `lipwire identify`, or train with texts."
            )
        self.model = model
        self.hears = model.speech.sound is not None
        self.reads_lips = model.speech.lips is not None
        self.watches = model.face is not None
        self._lexicon = Lexicon(model.grammar, model.speech, without)
        self._namer = model.voices and SpeakerNamer(model.voices)

    def words(self, path: Path) -> tuple[str, ...]:
        """The words of a path that an observer was shown."""
        return self._lexicon.words(path)

    def stream(
        self,
        use: Use = Use.BOTH,
        *,
        video_offset_s: float | None = None,
        observer: Callable[[Trial], None] | None = None,
    ) -> Stream:
        """A new stream. `Use.BOTH` is all that the model has; with no microphone, choose `Use.LIPS`.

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
        return Stream(self.model, self._lexicon, self._namer, use, video_offset_s, observer)
