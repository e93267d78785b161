"""Opening a local media file with FFmpeg, and decoding what can be decoded of it."""

from __future__ import annotations

import errno
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lipwire.errors import InputError

if TYPE_CHECKING:
    from av import AudioStream, FFmpegError, VideoStream
    from av.container import InputContainer

MAX_PIXELS = 8192 * 4352  # 8K

_OPTIONS = {
    # Only formats that hold their own content. A playlist would have FFmpeg open other files, or URLs.
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,h264,hevc,matroska,mov,mp3,mpeg,"
    "mpegts,nistsphere,ogg,w64,wav,wv",
    "protocol_whitelist": "file",
    "max_pixels": str(MAX_PIXELS),
}
# Large packets spare Python's overhead. FFmpeg would search 32 of them for DTS sound, at 1 ms each.
_WAV_OPTIONS = {"max_size": "32768", "max_probe_packets": "1"}
_log = logging.getLogger(__name__)


def open_container(path: Path) -> InputContainer:
    import av

    try:
        if not path.is_file():
            what = "is not a file" if path.exists() else "does not exist"
            raise InputError(f"{path}: {what}. Give the path of an audio or video file on this machine.")
        if not path.stat().st_size:
            raise empty(path)
        options = _OPTIONS | (_WAV_OPTIONS if path.suffix.lower() == ".wav" else {})
        # PyAV 18, the last for Python 3.11, must be told to pass over tags that are not UTF-8.
        lenient: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
        container: InputContainer = av.open(f"file:{path.absolute()}", options=options, **lenient)
        return container
    except PermissionError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from error
    except (av.FFmpegError, OSError) as error:
        raise unsupported(path, _reason(error)) from error


def _reason(error: FFmpegError | OSError) -> str:
    """FFmpeg's words, where they say more than that it could not."""
    return (
        "its format is not recognised" if error.errno == errno.EINVAL else str(error.strerror).split(",")[0]
    )


def empty(path: Path) -> InputError:
    return InputError(f"{path}: is empty. Record or copy it again.")


def unsupported(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path}: is damaged, or an unsupported kind of file ({reason}). "
        "Convert it to 16-bit WAV or to MP4, or replace it."
    )


def sound_track(container: InputContainer) -> AudioStream | None:
    """The first that has a decoder: phones add spatial tracks in formats of their own."""
    tracks = container.streams.audio
    return min(tracks, key=lambda track: track.codec_context is None, default=None)


def picture_track(container: InputContainer) -> VideoStream | None:
    from av.stream import Disposition

    moving = (track for track in container.streams.video if not track.disposition & Disposition.attached_pic)
    return next(moving, None)


def decode(path: Path, container: InputContainer, track: AudioStream | VideoStream) -> Iterator[Any]:
    """The track's frames. A file that is cut short or damaged in places gives the rest, with a warning."""
    import av

    if track.codec_context is None:
        raise unsupported(path, f"no decoder for its {track.type}")
    track.codec_context.thread_count = 1
    track.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    fault, frame_count = None, 0
    try:
        for packet in container.demux(track):
            try:
                frames = packet.decode()
            except av.FFmpegError as error:
                fault = _reason(error)
                continue
            frame_count += len(frames)
            yield from frames
    except av.FFmpegError as error:
        fault = _reason(error)
    if not frame_count:
        raise unsupported(path, fault) if fault else empty(path)
    if fault:
        _log.warning("%s: part of its %s is damaged, and was left out (%s).", path, track.type, fault)
