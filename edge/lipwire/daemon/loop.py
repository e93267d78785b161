"""The loop: input to the stream, events to subscribers, health every second, and answers to requests."""

import logging
import math
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import cast

import zmq

from lipwire.arrays import Floats
from lipwire.daemon import system
from lipwire.daemon.engine import Engine, as_late
from lipwire.daemon.feeds import Feed, in_hops
from lipwire.daemon.publisher import Publisher
from lipwire.daemon.sockets import ControlServer
from lipwire.daemon.state import State
from lipwire.errors import InputError
from lipwire.events import AnyEvent, DeviceState, Event, Health, Partial, Timed
from lipwire.inputs import Gap, VideoFrame
from lipwire.recognition.stream import Stream
from lipwire.service import control
from lipwire.service.control import AnyRequest, Reply, Snapshot
from lipwire.text import path_as_text

_HEALTH_PERIOD_S = 1.0
_HEALTH_SPACING_S = 0.05  # a crowd that subscribes together shares one greeting
_TRIM_PERIOD_S = 10.0  # the second pass leaves about 8 MB of holes in the heap
_RECENT_EVENTS = 30
_WALL_JUMP_S = 0.5
_SETTLE_MS = 100  # a client's topics arrive one by one
_log = logging.getLogger(__name__)


class Daemon:
    """Runs in one thread. Each of `observers` is shown every event once it is out, with its stream."""

    def __init__(
        self,
        engine: Engine,
        feed: Feed,
        publisher: Publisher,
        control_server: ControlServer | None,
        max_late_s: float,
        monotonic: Callable[[], float] = time.monotonic,
        state: State | None = None,
    ) -> None:
        self.observers: list[Callable[[Event, Stream], None]] = []
        self.screen: Callable[[Floats, float, float], Floats | Gap] | None = None  # as `Feedback.screen`
        self.engine, self.feed, self.publisher = engine, feed, publisher
        self._control = control_server
        self._max_late_s = max_late_s
        self._monotonic = monotonic
        self._started_s = self._turn_s = monotonic()
        self._state = state
        if state and (muted_for_s := state.muted_for_s()) > 0:
            engine.muted_until_s = self._started_s + muted_for_s
            _log.warning("still muted, as before the restart; `lipwire ctl unmute` ends that")
        self._cpu = system.CpuMeter(self._started_s)
        self._stopping = False
        self._alarm: socket.socket | None = None  # closed to end a sleep, which a signal alone does not
        self._health_s = self._started_s - _HEALTH_PERIOD_S
        self._health_wanted = False
        self._wall_offset_s = 0.0
        self._states: tuple[DeviceState, DeviceState] = feed.states(self._started_s)
        self._lag_s = 0.0
        self._recent: deque[AnyEvent] = deque(maxlen=_RECENT_EVENTS)

    def run(self, *, await_subscriber: bool = False) -> None:
        """Until `stop`, or the end of a file."""
        system.release_free_memory()
        system.notify("READY=1")
        while await_subscriber and not self._stopping and not self._health_wanted:
            self._wait(self._monotonic() + 0.1)
        while await_subscriber and not self._stopping and self.publisher.socket.poll(_SETTLE_MS):
            self.publisher.take_subscriptions()
        self._alarm, sleeper = socket.socketpair()
        with self._alarm, sleeper:
            while not (self._stopping or self.feed.ended):
                self.turn()
                idle_s = 0.0 if self._health_wanted else min(self.engine.stream.idle_s, self._max_late_s / 2)
                descriptor, wake_s = self.feed.wait_for(self._monotonic(), idle_s)
                self._wait(wake_s, descriptor, sleeper.fileno())
        system.notify("STOPPING=1")

    def stop(self) -> None:
        """Safe in a signal handler, or from another thread."""
        self._stopping = True
        if self._alarm:
            self._alarm.close()

    def turn(self) -> None:
        """Decode what has come in."""
        was_muted = self.engine.is_muted(self._turn_s)
        now_s = self._turn_s = self._monotonic()
        items = self.feed.take(now_s)
        for item in in_hops(items) if self.screen else items:  # it passes or drops a block whole
            stream_s = item.time_s if isinstance(item, VideoFrame) else self.engine.stream.time_s
            captured_s = now_s - self.feed.age_s(stream_s, now_s)
            if self.screen and not isinstance(item, Gap | VideoFrame):
                item = self.screen(item, stream_s, captured_s)
            self._publish(self.engine.feed(item, captured_s))
        if was_muted:
            self.feed.latest_frame = None
        if self.feed.ended and not self.engine.is_muted(now_s):
            self._publish(self.engine.stream.finish())
        if self.feed.has_sound:
            self._lag_s = self.feed.age_s(self.engine.stream.time_s, self._monotonic())
        else:
            self._lag_s = self._monotonic() - now_s
        self._report(self._monotonic())

    def health(self) -> Health:
        now_s = self._monotonic()
        mic, camera = self.feed.health(self._turn_s)  # a slow turn is no fault of theirs
        status, model = self.engine.stream.status, self.engine.recognizer.model
        return Health(
            ok={mic.state, camera.state} <= {"ok", "off"} and self._lag_s < self._max_late_s,
            uptime_s=round(now_s - self._started_s, 3),
            stream_s=round(self.engine.stream.time_s, 3),
            muted=self.engine.is_muted(now_s),
            model=self.engine.loaded.label,
            intents=tuple(model.grammar.intents),
            wake=model.grammar.wake,
            expressions=model.grammar.expressions,
            speaker_count=len(model.voices.names) if model.voices else 0,
            mic=mic,
            camera=camera,
            streams=status.streams,
            audio_weight=round(float(status.audio_weight), 2),
            face_in_view=status.face_in_view,
            mouth_box=status.mouth_box,
            lag_s=round(self._lag_s, 3),
            cpu_percent=self._cpu.percent(now_s),
            memory_mb=system.memory_mb(),
            published=dict(self.publisher.stamper.counts),
        )

    def obey(self, request: AnyRequest) -> Reply:
        now_s, engine = self._monotonic(), self.engine
        match request:
            case control.Status():
                return Reply(True, health=self.publisher.stamper.peek(self.health()))
            case control.Recent():
                return Reply(
                    True, health=self.publisher.stamper.peek(self.health()), events=tuple(self._recent)
                )
            case control.Picture():
                return Reply(True, picture=self._snapshot(now_s))
            case control.Mute(seconds):
                engine.muted_until_s = now_s + (seconds or math.inf)
                message = f"muted for {seconds:g} s" if seconds else "muted until unmute"
                message += self._save(lambda state: state.save_mute(seconds))
            case control.Unmute():
                engine.muted_until_s = min(engine.muted_until_s, now_s)
                message = "unmuted" + self._save(State.save_unmute)
            case control.Listen():
                if engine.is_muted(now_s):
                    raise InputError("the daemon is muted. Run `lipwire ctl unmute` first.")
                if self.feed.age_s(engine.stream.time_s, now_s):
                    self.turn()  # or the window would open in the past, and close early
                engine.stream.listen()
                message = "listening, as after the wake word"
            case control.Reload(name):
                try:
                    engine.reload(name)
                except Exception as error:  # whatever is wrong with the new one, even that it does not fit
                    problem = error if isinstance(error, InputError) else f"{error!r}."
                    raise InputError(f"{problem} The old model is still running.") from error
                message = f"loaded {engine.loaded.label}"
                message += self._save(lambda state: state.save_choice(engine.loaded))
            case control.Rollback():
                engine.rollback()
                message = f"back on the earlier {engine.loaded.label}"
                message += self._save(lambda state: state.save_choice(engine.loaded))
        system.release_free_memory()
        _log.info("%s", message)
        self._health_wanted = True
        return Reply(True, message)

    def _save(self, save: Callable[[State], None]) -> str:
        """What to add to the reply. A full or read-only disk is no reason to refuse a mute."""
        try:
            if self._state:
                save(self._state)
        except InputError as error:
            return path_as_text(f", but a restart will undo this: {error}")
        return ""

    def _wait(self, wake_s: float, *descriptors: int | None) -> None:
        sources = [self.publisher.socket, self._control and self._control.socket, *descriptors]
        timeout_ms = math.ceil(1000 * max(0, wake_s - self._monotonic()))
        watched = [(source, zmq.POLLIN) for source in sources if source]
        ready: list[object] = [source for source, _ in zmq.zmq_poll(watched, timeout_ms)]
        if self.publisher.socket in ready:
            self._health_wanted |= self.publisher.take_subscriptions()
        if self._control and self._control.socket in ready:
            self._control.serve(self.obey)

    def _publish(self, events: Iterable[Event]) -> None:
        for event in events:
            now_s = self._monotonic()
            if isinstance(event, Timed) and self.feed.age_s(event.decided_s, now_s) > self._max_late_s:
                _log.warning("decoding is more than %g s behind, so an event is withheld", self._max_late_s)
                if not (late := as_late(event)):
                    continue
                event = late
            if abs(time.time() - now_s - self._wall_offset_s) > _WALL_JUMP_S:
                self._publish_health(now_s)  # subscribers need it to tell the event's age
            published = self.publisher.publish(event)
            if self._recent and isinstance(self._recent[-1], Partial):
                self._recent.pop()
            self._recent.append(cast(AnyEvent, published))
            for observer in self.observers:
                observer(published, self.engine.stream)

    def _report(self, now_s: float) -> None:
        before, self._states = self._states, self.feed.states(self._turn_s)
        if self._states != before:
            self._health_wanted = True
            for name, was, device in zip(
                ("microphone", "camera"), before, self.feed.health(self._turn_s), strict=True
            ):
                if device.state != was:
                    _log.info("%s: %s", name, ": ".join(filter(None, (device.state, device.problem))))
        if now_s >= self._health_due_s():
            self.publisher.check_keys()
            if now_s // _TRIM_PERIOD_S > self._health_s // _TRIM_PERIOD_S:
                system.release_free_memory()
            self._publish_health(now_s)
            system.notify("WATCHDOG=1")  # from this loop, so that a stuck decoder is restarted

    def _health_due_s(self) -> float:
        """It is worth no wake of its own, so it goes with the first turn in each second."""
        if self._health_wanted:
            return self._health_s + _HEALTH_SPACING_S
        return self._health_s + _HEALTH_PERIOD_S - (self._health_s - self._started_s) % _HEALTH_PERIOD_S

    def _publish_health(self, now_s: float) -> None:
        self._health_s, self._health_wanted, self._wall_offset_s = now_s, False, time.time() - now_s
        self.publisher.publish(self.health())

    def _snapshot(self, now_s: float) -> Snapshot:
        frame, state = self.feed.latest_frame, self.feed.states(now_s)[1]
        if self.engine.is_muted(now_s):
            raise InputError("there is no picture while the daemon is muted.")
        if frame is None or state == "down":
            raise InputError(f"there is no picture{' yet' * (state == 'ok')}: the camera is {state}.")
        import cv2

        jpeg = cv2.imencode(".jpg", frame.image, [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
        height, width = frame.image.shape[:2]
        return Snapshot(jpeg.tobytes(), width, height, self.engine.stream.status.mouth_box)
