import sys
from collections import Counter
from itertools import pairwise

import pytest
from msgspec.structs import replace

from lipwire.grammar.graph import compile_grammar
from lipwire.grammar.spec import Grammar, Intent
from lipwire.studio.pace import Pace, sitting_s
from lipwire.studio.script import optional_takes_note, remaining, spoken_script

GRAMMAR = Grammar(
    wake="hey shed",
    slots={"tool": ("bench light", "vacuum"), "state": ("on", "off")},
    intents={"power": Intent(say=("{tool} {state}",))},
)


def test_every_word_is_asked_for_and_then_phrases_of_the_grammar():
    script = spoken_script(GRAMMAR, 3, 6, "ana")
    assert Counter(script[:-6]) == dict.fromkeys(["hey shed", "bench", "light", "vacuum", "on", "off"], 3)
    assert len(set(script[-6:])) == 6
    assert {compile_grammar(GRAMMAR).parse(text.split()).intent for text in script[-6:]} == {"power"}


@pytest.mark.parametrize("speaker", ["ana", "ben", "cy"])
def test_ten_phrases_cover_the_words_and_joins_that_numbers_would_crowd_out(speaker):
    units = "one two three four five six seven eight nine".split()
    numbers = (*units, *(f"{ten} {unit}".strip() for ten in ("twenty", "thirty") for unit in ("", *units)))
    grammar = Grammar(
        slots={"device": ("lamp", "heater", "dust extractor"), "state": ("on", "off"), "number": numbers},
        intents={
            "switch": Intent(("(turn|switch) [the] {device} {state}", "turn {state} [the] {device}")),
            "timer": Intent(("{number} minutes",)),
        },
    )
    phrases = [text.split() for text in spoken_script(grammar, 0, 10, speaker)]
    assert {word for phrase in phrases for word in phrase} >= set(compile_grammar(grammar).words) - set(units)
    joins = {join for phrase in phrases for join in pairwise(phrase)}
    assert any(first in ("twenty", "thirty") and second in units for first, second in joins)
    assert joins & {("turn", "on"), ("turn", "off")}


def test_an_edited_grammar_keeps_the_phrases_that_it_still_has():
    recorded = Counter(spoken_script(GRAMMAR, 1, 4, "ana"))
    edited = replace(GRAMMAR, slots={"tool": ("bench light", "vacuum", "fan"), "state": ("on", "off")})
    more = remaining(spoken_script(edited, 1, 5, "ana", recorded.elements()), recorded)
    assert len(more) == 2 and all("fan" in text for text in more)


def test_it_says_which_words_need_takes(monkeypatch):
    grammar = Grammar(intents={"light": Intent(("lamp on", "إغلاق"))})
    assert "Need takes: إغلاق." in optional_takes_note(grammar)
    assert "as English: lamp, on." in optional_takes_note(grammar)
    assert "None of these" in optional_takes_note(replace(grammar, pronounce={"إغلاق": "ig lack"}))
    monkeypatch.setitem(sys.modules, "lipwire_export.spelling", None)  # as on a board
    assert "`lipwire train` names any word that does" in optional_takes_note(grammar)


def test_a_counted_sitting_takes_its_countdowns_and_the_time_allowed():
    assert sitting_s(["lamp on", "smile"], ["smile"], Pace.COUNTDOWN, 1.0) == (2 + 1.5 + 2) + (2 + 1 + 2)


def test_single_words_have_no_phrases():
    assert spoken_script(Grammar(intents={"stop": Intent(say=("stop",))}), 2, 10, "ana") == ["stop", "stop"]


def test_a_sitting_resumes_and_a_larger_one_asks_only_for_the_difference():
    script = spoken_script(GRAMMAR, 2, 4, "ana")
    assert remaining(script, Counter(script[:9])) == script[9:]
    assert len(remaining(spoken_script(GRAMMAR, 3, 5, "ana"), Counter(script))) == 6 + 1
