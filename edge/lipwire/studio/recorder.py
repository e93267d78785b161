"""One take after another: cueing each, finding its ends, and asking again for one that will not do."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence

from lipwire.errors import InputError
from lipwire.inputs import FRAME_S
from lipwire.studio.capture import KEPT_S, Capture, Excerpt
from lipwire.studio.levels import Span, find_speech, floor_db, levels_db, sound_fault
from lipwire.studio.pace import COUNTDOWN_S, HOLD_S, REST_S, Pace, allowed_s
from lipwire.studio.terminal import Terminal
from lipwire.text import quoted

_MARGIN_S = 0.4  # kept on each side of the speech: lips move before it, and training learns the room there
_ROOM_S = 3.0  # before a cue, from which the room's level is taken
_WAIT_S = 10.0
_LONGEST_TAKE_S = 20.0
_LEAST_FACE_SHARE = 0.7
_LEAST_FPS = 8
_MOST_FAILURES = 6
_BACKGROUND_PIECE_S = KEPT_S - 2


class _Failed(Exception):
    """Why this attempt is not kept."""


class _Steered(Exception):
    """The key that interrupted an attempt."""


class Recorder:
    def __init__(self, capture: Capture, terminal: Terminal) -> None:
        self._capture, self._terminal = capture, terminal
        self._place = ""

    def warm_up(self) -> None:
        """Wait for the devices, and for a second of the room to measure speech against."""
        self._terminal.show("", "getting ready", None, None)
        while not (self._capture.ready or self._terminal.interrupted):
            self._capture.turn()
        until_s = self._capture.now_s + 1
        while self._capture.now_s < until_s and not self._terminal.interrupted:
            self._capture.turn()

    def background(self, seconds: float, keep: Callable[[Excerpt], None]) -> None:
        """In pieces, so that stopping early loses nothing, and a power cut little."""
        capture = self._capture
        start_s, end_s = capture.now_s, capture.now_s + seconds
        try:
            while capture.now_s < end_s:
                self._place = "{}:{:02} left".format(*divmod(math.ceil(end_s - capture.now_s), 60))
                if self._turn("recording the room; say no commands", steering="") == "q":
                    break
                if capture.now_s - start_s >= _BACKGROUND_PIECE_S:
                    piece, start_s = capture.excerpt(start_s, capture.now_s), capture.now_s
                    keep(piece)
        finally:
            if capture.now_s - start_s >= 0.5:
                keep(capture.excerpt(start_s, capture.now_s))

    def takes(
        self,
        texts: Sequence[str],
        expressions: Collection[str],
        pace: Pace,
        pause_s: float,
        keep: Callable[[str, Excerpt], Callable[[], None]],
    ) -> None:
        """Each take goes to `keep` before it is shown as made. That returns the way to take it back."""
        queue, failures = deque(texts), 0
        last: tuple[str, Callable[[], None]] | None = None
        while queue:
            text, self._place = queue[0], f"{len(texts) - len(queue) + 1}/{len(texts)}"
            try:
                take = self._gesture(text, pace) if text in expressions else self._say(text, pace, pause_s)
            except _Failed as fault:
                if (failures := failures + 1) == _MOST_FAILURES:
                    raise InputError(f"{quoted(text)}: {fault}. Then run this again to go on.") from None
                self._terminal.tell(f"again, {fault}", "yellow")
            except _Steered as key:
                if key.args[0] == "q":
                    return
                if key.args[0] == "s":
                    queue.popleft()
                elif last:
                    (text, take_back), last = last, None
                    take_back()
                    queue.appendleft(text)
                    self._terminal.tell(f"took back {text}", "yellow")
            else:
                last, failures = (text, keep(text, take)), 0
                self._terminal.tell(f"got {queue.popleft()}", "green")

    def _say(self, text: str, pace: Pace, pause_s: float) -> Excerpt:
        capture = self._capture
        cue = f"{'say' if capture.has_sound else 'mouth'}: {text}"
        self._lead_in(text, pace)
        start_s = capture.now_s
        room_db = floor_db(levels_db(capture.sound(start_s - _ROOM_S, start_s)))
        if pace is Pace.VOICE:
            span = self._until_pause(cue, room_db, pause_s)
        elif pace is Pace.KEY:
            self._until_key(f"{cue}   (then Space)", _LONGEST_TAKE_S)
            span = Span(start_s, capture.now_s)
            while capture.now_s == span.end_s:  # the clock stands still while a loss is in doubt
                capture.turn()
        else:
            self._wait(min(allowed_s(text, pause_s), _LONGEST_TAKE_S), cue)
            span = Span(start_s, capture.now_s)
        take = capture.excerpt(span.start_s - _MARGIN_S, min(span.end_s + _MARGIN_S, capture.now_s))
        if take.lost_sound:
            raise _Failed("some sound was lost: check the microphone's cable, and what else is running")
        if fault := capture.has_sound and sound_fault(take.sound, room_db):
            raise _Failed(fault)
        return self._with_face(take)

    def _gesture(self, text: str, pace: Pace) -> Excerpt:
        self._lead_in(text, pace)
        start_s = self._capture.now_s
        self._wait(REST_S, "keep your face at rest")
        self._wait(HOLD_S, f"hold: {text}")
        return self._with_face(self._capture.excerpt(start_s, self._capture.now_s))

    def _with_face(self, take: Excerpt) -> Excerpt:
        if self._capture.has_video:
            if take.still_face:
                raise _Failed("the face did not move: wait for the cue, then make the movement larger")
            if take.face_share < _LEAST_FACE_SHARE:
                raise _Failed(
                    "no face in view: face the camera in good light; `lipwire monitor` helps to aim it"
                )
            if len(take.pictures) < _LEAST_FPS * take.pictures[-1].time_s:
                raise _Failed("too few pictures: add light, or lower the camera's width and height")
        return take

    def _lead_in(self, text: str, pace: Pace) -> None:
        if pace is Pace.KEY:
            self._until_key(f"next: {text}   (Space to start)", math.inf)
        for count in range(COUNTDOWN_S, 0, -1) if pace is Pace.COUNTDOWN else ():
            self._wait(1.0, f"next: {text}   in {count}")

    def _until_pause(self, cue: str, room_db: float, pause_s: float) -> Span:
        capture = self._capture
        cued_s = capture.now_s
        start_s = cued_s - 10 * FRAME_S  # to tell a prompt answer from talk that was going on already
        for _ in self._turns(_WAIT_S + _LONGEST_TAKE_S, cue):
            found = find_speech(levels_db(capture.sound(start_s, capture.now_s)), room_db, pause_s)
            if not found:
                if capture.now_s - cued_s > _WAIT_S:
                    raise _Failed(
                        "nothing was heard: come closer, or check the microphone with `lipwire doctor`"
                    )
            elif capture.now_s - (start_s + found.end_s) >= pause_s:
                if start_s + found.start_s < cued_s:
                    raise _Failed("that began before its cue: wait for the word to show")
                return Span(start_s + found.start_s, start_s + found.end_s)
        raise _Failed("the sound never stopped: find a quieter moment, or use --pace key")

    def _until_key(self, cue: str, within_s: float) -> None:
        for key in self._turns(within_s, cue):
            if key == " ":
                return
            if not self._terminal.has_keys:
                raise InputError("--pace key: standard input has ended. Use a terminal, or --pace countdown.")
        raise _Failed(f"no key came in {within_s:g} s: press Space when you have finished")

    def _wait(self, seconds: float, cue: str) -> None:
        for _ in self._turns(seconds, cue):
            pass

    def _turns(self, seconds: float, cue: str) -> Iterator[str]:
        until_s = self._capture.now_s + seconds
        while self._capture.now_s < until_s:
            yield self._turn(cue, steering="qrs")

    def _turn(self, cue: str, steering: str) -> str:
        """Returns any key that was pressed, unless it is one that steers."""
        capture = self._capture
        latest = levels_db(capture.sound(capture.now_s - 0.1, capture.now_s))
        level_db = float(latest.max(initial=-120)) if capture.has_sound else None
        self._terminal.show(self._place, cue, level_db, capture.face_in_view if capture.has_video else None)
        capture.turn()
        if (key := self._terminal.key()) and key in steering:
            raise _Steered(key)
        return key
