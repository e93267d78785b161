"""A media file through a recognizer."""

from collections.abc import Iterator
from pathlib import Path

from lipwire.devices.media import play, probe
from lipwire.errors import InputError
from lipwire.events import Event
from lipwire.inputs import Use
from lipwire.recognition.recognizer import Recognizer


def usable_streams(recognizer: Recognizer, path: Path, wanted: Use = Use.BOTH) -> Use:
    """Narrow `wanted` to what both the model and the file have."""
    media = probe(path)
    if wanted is not Use.LIPS and media.has_audio and recognizer.hears:
        return wanted
    if wanted is not Use.AUDIO and media.has_video and recognizer.reads_lips:
        return Use.LIPS
    if wanted is Use.LIPS or (wanted is Use.BOTH and not recognizer.hears):
        problem = "has no video" if recognizer.reads_lips else "the model was trained without video"
    else:
        problem = "has no sound" if recognizer.hears else "the model was trained without sound"
    raise InputError(f"{path}: {problem}. Give a file that has a stream which is in use.")


def recognize_file(
    recognizer: Recognizer, path: Path, wanted: Use = Use.BOTH, video_offset_s: float | None = None
) -> Iterator[Event]:
    use = usable_streams(recognizer, path, wanted)
    stream = recognizer.stream(use, video_offset_s=video_offset_s)
    for item in play(path, audio=use is not Use.LIPS, video=stream.wants_pictures):
        yield from stream.feed(item)
    yield from stream.finish()
