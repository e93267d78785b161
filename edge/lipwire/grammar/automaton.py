"""A grammar as a nondeterministic automaton that knows what each phrase means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lipwire.errors import InputError
from lipwire.events import Slots
from lipwire.grammar.patterns import Choice, Element, Pattern, Slot, parse_pattern, slot_uses
from lipwire.grammar.slots import fillings
from lipwire.grammar.types import Grammar, Intent
from lipwire.text import normalise, quoted, suggestion, words_of

MAX_STEPS = 300_000  # made or looked up; 10,000 listed phrases of ten words take up to 210,000


class Step(NamedTuple):
    word: str | None  # None passes on without a word
    target: int
    filling: tuple[str, str | int] | None = None  # the slot and the value that begins here


class _Trail(NamedTuple):
    """The slots filled along a path, latest first."""

    filling: tuple[str, str | int]
    earlier: "_Trail | None"


@dataclass(frozen=True, slots=True)
class Parse:
    """`intent` is None for the wake phrase alone. `command_words` leaves the wake phrase out."""

    woke: bool
    intent: str | None
    slots: Slots
    command_words: tuple[str, ...]


def too_large() -> InputError:
    return InputError(
        "the commands are too many or too tangled to listen for. "
        "Use fewer wordings, smaller slots, or fewer optional and repeated parts in a row."
    )


class Automaton:
    """Built from each phrase's end backwards, so that wordings of an intent share their common endings."""

    def __init__(self, grammar: Grammar) -> None:
        self.steps: list[list[Step]] = []  # by node, the preferred one first
        self.intent_at: dict[int, str | None] = {}  # the final nodes
        self._step_count = 0
        self._shared: dict[tuple[Element, int], int] = {}
        self._slot_names = {normalise(name): name for name in grammar.slots}
        self._values: dict[str, dict[tuple[str, ...], str | int]] = {}
        self._list_slots: set[tuple[str, str]] = set()
        self._wake = words_of(grammar.wake or "")

        for name, entries in grammar.slots.items():
            try:
                self._values[name] = fillings(entries)
            except InputError as error:
                raise InputError(f"in {quoted(f'slots.{name}')}: {error}") from error
            if isinstance(entries, dict):  # a range is far larger than its few letters
                self._spend(len(self._values[name]))
        self._commands = self.start = self._node()
        for name, intent in grammar.intents.items():
            self._add_intent(name, intent)
        if self._wake:
            awake = self._node(Step(None, self._commands))
            self.intent_at[awake] = None
            self.start = self._node(Step(None, self._before(self._wake, awake)), Step(None, self._commands))
        self._shared.clear()

    def parse(self, words: Sequence[str]) -> Parse:
        words = tuple(words)
        if self._wake and words[: len(self._wake)] == self._wake:
            rest = words[len(self._wake) :]
            if not rest:
                return Parse(True, None, {}, ())
            if meaning := self._match(rest):
                return Parse(True, *meaning, rest)
        if meaning := self._match(words):
            return Parse(False, *meaning, words)
        raise ValueError(f"the grammar does not accept {words}")

    def _match(self, words: tuple[str, ...]) -> tuple[str | None, Slots] | None:
        """Depth first in order of preference. Each node is tried once at each position."""
        pending: list[tuple[int, int, _Trail | None]] = [(self._commands, 0, None)]
        tried = set()
        while pending:
            node, position, trail = pending.pop()
            if (node, position) in tried:
                continue
            tried.add((node, position))
            next_word = words[position] if position < len(words) else None
            if next_word is None and node in self.intent_at:
                return self.intent_at[node], self._slots_along(trail, self.intent_at[node])
            for word, target, filling in reversed(self.steps[node]):
                if word is None:
                    pending.append((target, position, trail))
                elif word == next_word:
                    pending.append((target, position + 1, _Trail(filling, trail) if filling else trail))
        return None

    def _slots_along(self, trail: _Trail | None, intent: str | None) -> Slots:
        filled = []
        while trail:
            filled.append(trail.filling)
            trail = trail.earlier
        said: dict[str, list[str | int]] = {}
        for slot, value in reversed(filled):
            said.setdefault(slot, []).append(value)
        return {
            slot: values if (intent, slot) in self._list_slots else values[0] for slot, values in said.items()
        }

    def _add_intent(self, name: str, intent: Intent) -> None:
        place = quoted(f"intents.{name}.say")
        if not intent.say:
            raise InputError(f"in {place}: the list is empty. Add a wording.")
        end = self._node()
        self.intent_at[end] = name
        for source in intent.say:
            try:
                pattern = parse_pattern(source)
                self._note_list_slots(name, pattern)
            except InputError as error:
                raise InputError(f"in {place}, {quoted(source)}: {error}") from error
            self._add(self._commands, Step(None, self._before(pattern, end)))

    def _note_list_slots(self, intent: str, pattern: Pattern) -> None:
        """A slot that can be filled twice is a list in all the intent's wordings: programs see one type."""
        for written, uses in slot_uses(pattern).items():
            if written not in self._slot_names:
                cure = suggestion(written, self._values)
                raise InputError(f"there is no slot {quoted(written)} under [slots]. {cure}")
            if uses > 1:
                self._list_slots.add((intent, self._slot_names[written]))

    def _before(self, pattern: Pattern, node: int) -> int:
        """The node from which `pattern` leads to `node`."""
        self._spend(len(pattern))
        for element in reversed(pattern):
            if (element, node) not in self._shared:
                self._shared[element, node] = self._element_before(element, node)
            node = self._shared[element, node]
        return node

    def _element_before(self, element: Element, node: int) -> int:
        if isinstance(element, Choice):
            return self._node(*(Step(None, self._before(pattern, node)) for pattern in element.patterns))
        if isinstance(element, Slot):
            entry, name = self._node(), self._slot_names[element.name]
            after = self._node(Step(None, entry), Step(None, node)) if element.repeats else node
            values = self._values[name]
            for words in sorted(values, key=len, reverse=True):  # "twenty one" before "twenty"
                self._add(entry, Step(words[0], self._before(words[1:], after), (name, values[words])))
            return entry
        return self._node(Step(element, node))

    def _node(self, *steps: Step) -> int:
        node = len(self.steps)
        self.steps.append([])
        for step in steps:
            self._add(node, step)
        return node

    def _add(self, node: int, step: Step) -> None:
        self._spend(1)
        self.steps[node].append(step)

    def _spend(self, steps: int) -> None:
        self._step_count += steps
        if self._step_count > MAX_STEPS:
            raise too_large()
