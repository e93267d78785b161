import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipwire.errors import InputError
from lipwire.grammar.graph import Parse, compile_grammar
from lipwire.grammar.spec import Grammar, Intent, grammar_of_texts
from lipwire.text import normalise

LONGEST = 5
SLOTS = {"s": ("a", "b c"), "t": ("b", "c", "c a")}


def grammar_of(wake=None, slots=SLOTS, **intents):
    return Grammar(wake, (), slots, {name: Intent(tuple(say)) for name, say in intents.items()})


def joined(heads, tails):
    return {head + tail for head in heads for tail in tails if len(head + tail) <= LONGEST}


def in_sequence(pieces):
    phrases = {()}
    for _, expansion in pieces:
        phrases = joined(phrases, expansion)
    return " ".join(source for source, _ in pieces), phrases


def slot(name, repeats):
    phrases = once = {tuple(value.split()) for value in SLOTS[name]}
    for _ in range(LONGEST * repeats):
        phrases = phrases | joined(phrases, once)
    return f"{{{name}}}" + "+" * repeats, phrases


def optional(pieces):
    source, phrases = in_sequence(pieces)
    return f"[{source}]", phrases | {()}


# Each piece is its source text, and its phrases by brute force.
atoms = st.sampled_from("abc").map(lambda word: (word, {(word,)})) | st.builds(
    slot, st.sampled_from("st"), st.booleans()
)
pieces = st.recursive(
    atoms, lambda inner: st.lists(inner, min_size=1, max_size=2).map(optional), max_leaves=3
)
patterns = st.lists(pieces, min_size=1, max_size=3).map(in_sequence).filter(lambda made: () not in made[1])


def phrases_of(graph):
    walks, accepted = {((), 0)}, set()
    for _ in range(LONGEST):
        walks = {
            ((*words, a.word), a.target) for words, node in walks for a in graph.arcs if a.source == node
        }
        accepted |= {words for words, node in walks if node in graph.finals}
    return accepted


def distinct_nodes(graph):
    """Moore's slow refinement, as a check on Hopcroft's."""
    labels = [(node == 0, node in graph.finals) for node in range(graph.node_count)]
    for _ in range(graph.node_count):
        labels = [
            hash((label, *((arc.word, labels[arc.target]) for arc in graph.arcs if arc.source == node)))
            for node, label in enumerate(labels)
        ]
    return len(set(labels))


@settings(max_examples=150)
@given(st.lists(patterns, min_size=1, max_size=3), st.sampled_from([None, "hey", "hey a"]))
def test_the_graph_is_the_smallest_that_accepts_the_expansion(wordings, wake):
    graph = compile_grammar(grammar_of(wake, it=[source for source, _ in wordings]))
    expected = set().union(*(phrases for _, phrases in wordings))
    if wake:
        expected |= joined({tuple(wake.split())}, expected | {()})
    assert phrases_of(graph) == expected
    assert len({(arc.source, arc.word) for arc in graph.arcs}) == len(graph.arcs)
    assert all(arc.target for arc in graph.arcs)
    assert distinct_nodes(graph) == graph.node_count
    for phrase in [*expected, graph.sample(random.Random(0))]:
        assert graph.parse(phrase).woke == (phrase[0] == "hey")


@given(patterns, patterns)
def test_a_phrase_has_one_intent_or_the_grammar_is_refused(first, second):
    grammar = grammar_of(first=[first[0]], second=[second[0]])
    clashes = first[1] & second[1]
    try:
        graph = compile_grammar(grammar)
    except InputError as error:
        phrase = tuple(str(error).split("'")[1].split())
        assert phrase in clashes or len(phrase) > LONGEST
        assert "both the intent 'first' and the intent 'second'" in str(error)
    else:
        assert all(graph.parse(phrase).intent == "first" for phrase in first[1])
        assert all(graph.parse(phrase).intent == "second" for phrase in second[1])


@pytest.mark.parametrize(
    ("phrase", "woke", "intent", "slots"),
    [
        ("hey you", True, None, {}),
        ("hey you turn the desk lamp on", True, "switch", {"Device": "desk lamp"}),
        ("turn on", False, "switch", {}),
        ("dial one", False, "dial", {"n": ["one"]}),
        ("dial twenty one one", False, "dial", {"n": ["twenty one", "one"]}),
        ("from one to twenty", False, "span", {"n": ["one", "twenty"]}),
        ("just one", False, "span", {"n": ["one"]}),
    ],
)
def test_parsing(phrase, woke, intent, slots):
    grammar = grammar_of(
        "hey you",
        {"Device": ("desk lamp", "desk"), "n": ("one", "twenty", "twenty one")},
        switch=["turn [[the] {device}] on"],
        dial=["dial {n}+"],
        span=["from {n} to {n}", "just {n}"],
    )
    words = tuple(phrase.split())
    assert compile_grammar(grammar).parse(words) == Parse(woke, intent, slots, words[2 * woke :])


def test_parsing_a_phrase_outside_the_grammar_is_an_error():
    with pytest.raises(ValueError, match="does not accept"):
        compile_grammar(grammar_of(it=["a b"])).parse(["a"])


@given(st.lists(st.text() | st.text("a {}[]+|\\.")))
def test_texts_stay_literal(texts):
    graph = compile_grammar(grammar_of_texts(texts))
    for text in filter(None, map(normalise, texts)):
        assert graph.parse(text.split()).intent == text


def test_ten_thousand_phrases_make_a_small_graph_however_they_are_written():
    slots = {name: tuple(f"{name}{digit}" for digit in range(10)) for name in "abcd"}
    listed = compile_grammar(grammar_of_texts(map(" ".join, itertools.product(*slots.values()))))
    assert listed == compile_grammar(grammar_of(slots=slots, it=["{a} {b} {c} {d}"]))
    assert (listed.node_count, len(listed.arcs)) == (5, 40)


@pytest.mark.parametrize(
    "grammar",
    [
        pytest.param(grammar_of(slots={"x": ("a", "b")}, it=["{x}+ a" + " {x}" * 40]), id="exponential"),
        pytest.param(grammar_of(it=["[a] " * 5000 + "b"]), id="quadratic"),
        pytest.param(grammar_of(slots={"x": ("a " * 500,) * 500}, it=["{x} " * 500]), id="cubic"),
    ],
)
def test_a_blow_up_is_refused(grammar):
    with pytest.raises(InputError, match="too many or too tangled"):
        compile_grammar(grammar)


def test_samples_cover_the_grammar_and_end():
    rng = random.Random(0)
    graph = compile_grammar(grammar_of("hey", it=["a [b]"]))
    assert {graph.sample(rng) for _ in range(200)} == phrases_of(graph)
    looping = compile_grammar(grammar_of(slots={"x": tuple(map(str, range(2000)))}, it=["{x}+ end"]))
    assert len(looping.sample(rng)) <= 21
    assert compile_grammar(Grammar()).sample(rng) == ()
