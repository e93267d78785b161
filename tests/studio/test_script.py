from collections import Counter

from lipwire.grammar.graph import compile_grammar
from lipwire.grammar.spec import Grammar, Intent
from lipwire.studio.script import remaining, spoken_script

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


def test_single_words_have_no_phrases():
    assert spoken_script(Grammar(intents={"stop": Intent(say=("stop",))}), 2, 10, "ana") == ["stop", "stop"]


def test_a_sitting_resumes_and_a_larger_one_asks_only_for_the_difference():
    script = spoken_script(GRAMMAR, 2, 4, "ana")
    assert remaining(script, Counter(script[:9])) == script[9:]
    assert len(remaining(spoken_script(GRAMMAR, 3, 5, "ana"), Counter(script))) == 6 + 1
