"""Programs that events run: the actions file, and the running of them. No shell is ever involved."""

import asyncio
import logging
import os
import re
import shlex
import shutil
import signal
from collections import Counter
from collections.abc import AsyncIterable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from lipwire.errors import InputError
from lipwire.events import Command, Event, Expression, Health, Release, Wake, slot_text
from lipwire.text import normalise, printable, quoted, suggestion
from lipwire.toml_file import read_toml

SUBSCRIPTIONS = ("command.", "expression.", "release.", "wake.", "health.")
MOST_RUNS_AT_ONCE = 4  # of one action: a program that hangs must not fill the memory, or hold up another
_GRACE_S = 1.0  # between asking a program to stop and killing it
_NAME = r"""[^{}"':\s][^{}"':]*"""  # with no quotes in it, so the braces of JSON stay as they are
_PLACEHOLDER = re.compile(rf"\{{(\{{{_NAME}(?::\w+)?\}})\}}|\{{({_NAME})(?::(\w+))?\}}")
_SHELLS = {"sh", "ash", "bash", "dash", "ksh", "zsh", "fish"}
_log = logging.getLogger(__name__)


def _as_text(value: Any) -> str:
    return "" if value is None else slot_text(value) if isinstance(value, list | tuple) else str(value)


_FORMS: dict[str | None, Callable[[Any], str]] = {
    None: _as_text,
    "json": lambda value: msgspec.json.encode(value).decode(),
    "url": lambda value: quote(_as_text(value), safe=""),
}
_Seconds = Annotated[float, Meta(ge=0, le=86_400)]


class Action(Struct, frozen=True, forbid_unknown_fields=True):
    """One of `intent`, `expression`, `release` and `wake` says when to `run`. The rest narrow that down."""

    run: Annotated[tuple[str, ...], Meta(min_length=1)]
    intent: str | None = None
    slots: dict[str, str | int] = {}
    expression: str | None = None
    release: str | None = None
    min_held_s: _Seconds | None = None
    max_held_s: _Seconds | None = None
    wake: bool = False
    timeout_s: Annotated[float, Meta(gt=0, le=86_400)] = 10.0

    def wants(self, event: Event) -> bool:
        """Raises KeyError for a slot that the command lacks."""
        match event:
            case Command() if _same(self.intent, event.intent):
                return all(
                    _same(str(value), slot_text(event.slots[name])) for name, value in self.slots.items()
                )
            case Expression():
                return _same(self.expression, event.name)
            case Release() if _same(self.release, event.name):
                too_long = self.max_held_s is not None and event.held_s >= self.max_held_s
                return event.held_s >= (self.min_held_s or 0) and not too_long
            case Wake():
                return self.wake
        return False

    def arguments(self, event: Event) -> list[str]:
        """`run` with the event's values filled in. Raises KeyError for a slot that the command lacks."""
        values = {f"event.{name}": getattr(event, name) for name in event.__struct_fields__}
        values |= event.slots if isinstance(event, Command) else {}

        def fill(found: re.Match[str]) -> str:
            doubled, name, form = found.groups()
            return doubled or _FORMS[form](values[name])

        # One pass, so that braces inside a value are never read as a placeholder.
        return [self.run[0], *(_PLACEHOLDER.sub(fill, argument) for argument in self.run[1:])]


class _File(Struct, forbid_unknown_fields=True):
    action: tuple[Action, ...] = ()


def _same(written: str | None, heard: str) -> bool:
    return written is not None and normalise(written) == normalise(heard)


def read_actions(path: Path, *, find_programs: bool = True) -> list[Action]:
    """The file's actions, checked. Each program is looked for on the PATH, or from the file's folder."""
    actions = []
    for number, action in enumerate(read_toml(path, _File).action, start=1):
        try:
            _check_trigger(action)
            _check_arguments(action)
            program = _found(action.run[0], path.absolute().parent) if find_programs else action.run[0]
        except InputError as error:
            raise InputError(f"{path}: in action {number}: {error}") from error
        actions.append(replace(action, run=(program, *action.run[1:])))
    if not actions:
        raise InputError(f'{path}: has no actions. Add [[action]], with intent = "stop" and run = ["date"].')
    return actions


def _check_trigger(action: Action) -> None:
    if sum(map(bool, (action.intent, action.expression, action.release, action.wake))) != 1:
        raise InputError("give exactly one of `intent`, `expression`, `release` and `wake`.")
    if action.slots and not action.intent:
        raise InputError("only an intent has `slots`. Remove them.")
    if (action.min_held_s, action.max_held_s) != (None, None) and not action.release:
        raise InputError('the time held is known only at the end. Write release = "NAME".')
    if action.max_held_s is not None and action.max_held_s <= (action.min_held_s or 0):
        raise InputError("no time fits. Make `max_held_s` greater than `min_held_s`.")


def _placeholders(argument: str) -> list[tuple[str, str]]:
    return [(name, form) for _, name, form in _PLACEHOLDER.findall(argument) if name]


def _check_arguments(action: Action) -> None:
    if any("\0" in argument for argument in action.run):
        raise InputError("`run` holds a NUL, which no argument can. Remove it.")
    if _placeholders(action.run[0]):
        raise InputError("what is said may not choose the program. Write one action for each program.")
    if any(map(_placeholders, _shell_scripts(action.run))):
        raise InputError(
            "a shell would run that value as code. Pass it after the script, "
            """as in ["sh", "-c", 'echo "$1"', "sh", "{slot}"], or double the braces to keep them."""
        )
    kind = (
        Command if action.intent else Expression if action.expression else Release if action.release else Wake
    )
    fields = [f"event.{name}" for name in kind.__struct_fields__]
    for name, form in (found for argument in action.run for found in _placeholders(argument)):
        if form and form not in _FORMS:
            raise InputError(f"{quoted(form)} is not a form. Write {{{name}:json}} or {{{name}:url}}.")
        if name not in fields and (name.startswith("event.") or not action.intent):
            raise InputError(f"this event has no {quoted(name)}. {suggestion(name, fields)}")


def _shell_scripts(run: Sequence[str]) -> Sequence[str]:
    """The argument that a shell would run, also behind a program such as sudo or env."""
    shell = next((index for index, word in enumerate(run) if Path(word).name in _SHELLS), len(run))
    option = next((index for index in range(shell, len(run)) if re.fullmatch(r"-\w*c\w*", run[index])), None)
    return [] if option is None else [word for word in run[option:] if not word.startswith("-")][:1]


def _found(program: str, folder: Path) -> str:
    if found := shutil.which(folder / os.path.expanduser(program) if "/" in program else program):  # noqa: PTH111
        return os.path.abspath(found)  # noqa: PTH100  # a link must keep its name
    if " " in program:
        cure = 'Give each argument its own quotes, as in ["echo", "hello"].'
    else:
        cure = "Check the path, and `chmod +x` it." if "/" in program else "Install it, or give its path."
    raise InputError(f"{quoted(program)} is not a program that can be run. {cure}")


class Runner:
    """Starts every action that an event asks for, in `folder`, and never waits for one."""

    def __init__(self, actions: Sequence[Action], folder: Path, *, dry_run: bool = False) -> None:
        self._actions = dict(enumerate(actions, start=1))
        self._folder, self._dry_run = folder, dry_run
        self._running = Counter[int]()
        self._checked: object = None

    async def run(self, events: AsyncIterable[Event]) -> None:
        """Until the events end and the programs have too. Cancelling it stops them."""
        async with asyncio.TaskGroup() as runs:
            async for event in events:
                if isinstance(event, Health):
                    self._check_names(event)
                for number, arguments in self._asked_by(event):
                    _log.info("action %d: %s", number, printable(shlex.join(arguments)))
                    if self._running[number] >= MOST_RUNS_AT_ONCE:
                        _log.warning("action %d: skipped, as %d are running", number, MOST_RUNS_AT_ONCE)
                    elif not self._dry_run:
                        self._running[number] += 1
                        runs.create_task(self._execute(number, arguments))

    def _asked_by(self, event: Event) -> list[tuple[int, list[str]]]:
        asked = []
        for number, action in self._actions.items():
            try:
                if action.wants(event):
                    asked.append((number, action.arguments(event)))
            except KeyError as error:
                _log.warning("action %d: skipped, as the command has no slot %s", number, error)
        if isinstance(event, Command) and not asked:
            _log.info("no action for intent %r with %r", event.intent, event.slots)
        return asked

    def _check_names(self, health: Health) -> None:
        """A misspelt name would otherwise just never fire."""
        if self._checked == (names := (health.intents, health.expressions, health.wake)):
            return
        self._checked = names
        _log.info("ready: %d action(s) for %s", len(self._actions), printable(health.source))
        for number, action in self._actions.items():
            known = health.intents if action.intent else health.expressions
            name = action.intent or action.expression or action.release
            if name and not any(_same(name, each) for each in known):
                _log.warning(
                    "action %d: the model has no %s. %s", number, quoted(name), suggestion(name, known)
                )
            elif action.wake and not health.wake:
                _log.warning("action %d: the model has no wake phrase.", number)

    async def _execute(self, number: int, arguments: list[str]) -> None:
        timeout_s = self._actions[number].timeout_s
        try:
            if status := await _run_program(arguments, self._folder, timeout_s):
                _log.warning("action %d: ended with status %d", number, status)
        except TimeoutError:
            _log.warning(
                "action %d: stopped after %g s. Raise its timeout_s if it needs more.", number, timeout_s
            )
        except (OSError, ValueError) as error:
            _log.warning("action %d: could not start: %s", number, error)
        finally:
            self._running[number] -= 1


async def _run_program(arguments: list[str], folder: Path, timeout_s: float) -> int:
    """The exit status. At the time limit, or on cancellation, it is stopped with all that it started."""
    process = await asyncio.create_subprocess_exec(
        *arguments, cwd=folder, stdin=asyncio.subprocess.DEVNULL, start_new_session=True
    )
    try:
        return await asyncio.wait_for(process.wait(), timeout_s)
    except (TimeoutError, asyncio.CancelledError):
        try:
            _signal_group(process.pid, signal.SIGTERM)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _GRACE_S)
        finally:
            _signal_group(process.pid, signal.SIGKILL)
        raise


def _signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
