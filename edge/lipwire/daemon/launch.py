"""Putting a daemon together from a configuration."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from lipwire.daemon.config import Config
from lipwire.daemon.engine import Engine, load
from lipwire.daemon.feeds import Feed, LiveFeed, ReplayFeed
from lipwire.daemon.loop import Daemon
from lipwire.daemon.publisher import Publisher
from lipwire.daemon.sockets import ControlServer
from lipwire.daemon.state import State, state_folder
from lipwire.devices.microphone import Microphone
from lipwire.errors import InputError
from lipwire.recognition.recognizer import Recognizer
from lipwire.service.control import default_path

_log = logging.getLogger(__name__)


@contextmanager
def open_daemon(
    config: Config, replay: Path | None = None, *, fast: bool = False, awaited: str | None = None
) -> Iterator[Daemon]:
    """A daemon that is ready to `run`. A replay has a control socket only if one is named, and no state.

    `awaited` is a model file that does not exist yet, for which the configured one stands in.
    """
    configured = awaited or config.model
    state = None if replay else State(state_folder(config.events.bind), configured)
    if loaded := state and state.chosen_model():
        _log.info("running the %s that `lipwire ctl` chose before the restart", loaded.label)
    else:
        loaded = load(config.model)._replace(name=configured)
    recognizer = Recognizer(loaded.model)
    with ExitStack() as opened:
        if replay:
            feed: Feed = ReplayFeed(replay, recognizer, fast=fast)
        publisher = Publisher(config.events, str(replay or config.name), lossless=bool(replay))
        opened.callback(publisher.close)
        control = None
        if config.control or not replay:
            path = Path(config.control) if config.control else default_path(publisher.endpoint)
            control = opened.enter_context(closing(ControlServer(path, publisher.socket.context)))
        if not replay:  # last, so that a daemon which cannot start never takes a device from one that runs
            feed = opened.enter_context(closing(_open_devices(config, recognizer)))
        video_offset_s = None if replay else config.camera.offset_s
        engine = Engine(loaded, recognizer, has_sound=feed.has_sound, video_offset_s=video_offset_s)
        daemon = Daemon(engine, feed, publisher, control, config.events.max_late_s, state=state)
        if config.review.folder and not replay:
            from lipwire.daemon.store import Store

            store = Store(Path(config.review.folder), config.review.max_mb)
            daemon.observers.append(opened.enter_context(closing(store)))
            _log.info("keeping the sound of commands and near misses in %s", config.review.folder)
        if config.feedback and config.feedback.has_sounds and not replay:
            from lipwire.bridges.feedback import Feedback

            feedback = Feedback(config.feedback, lambda: engine.recognizer.model.grammar)
            daemon.observers.append(opened.enter_context(closing(feedback)))
            daemon.screen = feedback.screen
        yield daemon
        if feed.ended:
            publisher.wait_on_close()


def devices_in_use(config: Config, recognizer: Recognizer) -> tuple[bool, bool]:
    """Whether a microphone and a camera will be opened. Raises InputError if no word could be recognised."""
    has_mic, has_camera = config.mic.device != "none" and recognizer.hears, config.camera.device != "none"
    if not has_mic and not (has_camera and recognizer.reads_lips):
        senses = [("a microphone (--mic)", recognizer.hears), ("a camera (--camera)", recognizer.reads_lips)]
        needed = " or ".join(device for device, usable in senses if usable)
        raise InputError(f"{config.model}: has nothing to listen to. Give it {needed}.")
    return has_mic, has_camera


def _open_devices(config: Config, recognizer: Recognizer) -> LiveFeed:
    has_mic, has_camera = devices_in_use(config, recognizer)
    camera = None
    if has_camera:
        from lipwire.devices.camera import Camera

        camera = Camera(config.camera)
    if has_camera != recognizer.watches:
        hint = "makes no use of the camera" if has_camera else "could use a camera; name one with --camera"
        _log.info("%s %s", config.model, hint)
    mic = Microphone(config.mic, time.monotonic()) if has_mic else None
    return LiveFeed(mic, camera, config.camera.cpu_share, time.monotonic)
