"""The recorder's face: a line that is redrawn, lines that stay, and keys that need no Enter."""

import os
import select
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from lipwire.text import printable

_METER_CELLS = 20
_METER_RANGE_DB = 70


class Terminal:
    """Away from a terminal there is no meter: each new cue is a line, and keys come from standard input."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._cue = ""
        self.has_keys = True
        self.interrupted = False

    def show(self, place: str, cue: str, level_db: float | None, face_in_view: bool | None) -> None:
        cue = printable(cue)
        if self._live.console.is_terminal:
            face = {None: ("", ""), True: ("face ✓  ", "green"), False: ("no face ", "red")}[face_in_view]
            line = Text.assemble((f"{place:>9}  ", "dim"), _meter(level_db), face, (cue, "bold"))
            self._live.update(line, refresh=True)
        elif cue != self._cue:
            self._live.console.print(f"{place} {cue}")
        self._cue = cue

    def tell(self, message: str, style: str = "") -> None:
        self._cue = ""
        self._live.console.print(printable(message), style=style)

    def key(self) -> str:
        """The next key that was pressed, if any. Enter is a space, and an interruption is q."""
        if self.interrupted:
            return "q"
        if not (self.has_keys and select.select([sys.stdin], [], [], 0)[0]):
            return ""
        pressed = os.read(sys.stdin.fileno(), 1)
        self.has_keys = bool(pressed)
        return pressed.decode("latin-1").lower().replace("\n", " ")


@contextmanager
def open_terminal() -> Iterator[Terminal]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    with ExitStack() as opened:
        if sys.stdin.isatty():
            opened.callback(termios.tcsetattr, sys.stdin, termios.TCSAFLUSH, termios.tcgetattr(sys.stdin))
            tty.setcbreak(sys.stdin)
        live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        terminal = Terminal(opened.enter_context(live) if console.is_terminal else live)
        # Ctrl-C, or a dropped SSH session, must not land between a take's file and its row.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            before = signal.signal(number, lambda *_: setattr(terminal, "interrupted", True))
            opened.callback(signal.signal, number, before)
        yield terminal


def _meter(level_db: float | None) -> Text:
    if level_db is None:
        return Text()
    lit = min(max(round(_METER_CELLS * (1 + level_db / _METER_RANGE_DB)), 0), _METER_CELLS)
    colour = "red" if level_db > -6 else "green"
    return Text.assemble(("━" * lit, colour), ("─" * (_METER_CELLS - lit), "dim"), "  ")
