import json
import re
import unicodedata

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipwire.errors import InputError
from lipwire.grammar.graph import compile_grammar
from lipwire.grammar.spec import Grammar, Intent, read_grammar
from support import ROOT, fuzzed

EXAMPLE = re.search(r"```toml\n(.*?)```", (ROOT / "docs" / "grammar.md").read_text("utf-8"), re.DOTALL)[1]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("grammar") / "commands.toml"

    def read(source):
        path.write_text(source, "utf-8")
        return read_grammar(path)

    return read


def test_the_documented_example_survives_being_stored(read):
    grammar = msgspec.msgpack.decode(msgspec.msgpack.encode(read(EXAMPLE)), type=Grammar)
    assert grammar == read(EXAMPLE)
    parse = compile_grammar(grammar).parse(["hey", "shed", "turn", "the", "bench", "light", "off"])
    assert (parse.woke, parse.intent, parse.slots) == (True, "power", {"tool": "light", "state": "off"})


def test_words_are_normalised_and_names_keep_their_case(read):
    source = 'wake = " Hey  Café"\n[intents."Éclair"]\nsay = ["불 ON!", "불  on"]\nspeakers = ["José "]'
    grammar = read(unicodedata.normalize("NFD", source))
    assert grammar == Grammar("hey café", intents={"Éclair": Intent(("불 on",), ("José",))})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "has no commands"),
        ('intents.a.say = "stop"', "intents.a.say.*square brackets"),
        ("intents.a.say = []", "intents.a.say.*empty"),
        ('intents.a.say = [" "]', "intents.a.say.*empty"),
        ('intents.a.say = ["[please]"]', "saying nothing"),
        ('intents.a.say = ["go [on"]', "no partner"),
        ('intents.a.say = ["go {on"]', "no partner"),
        ('intents.a.say = ["go [on]+"]', "only a slot can repeat"),
        ('intents.a.say = ["on|off"]', "needs brackets"),
        ('intents.a.say = ["(on|off]"]', "no partner"),
        ('intents.a.say = ["(on|)"]', "saying nothing"),
        ('intents.a.say = ["lamp"]\npronounce.lampe = "lamb"', "pronounce.*Did you mean 'lamp'"),
        ('intents.a.say = ["a [[[[[[[[[b]]]]]]]]]"]', "8 deep"),
        ('slots.device = ["x"]\nintents.a.say = ["{devise}"]', "Did you mean 'device'"),
        ('slots.n = []\nintents.a.say = ["{n}"]', "slots.n.*empty"),
        ("slots.n = [1.5]", "slots.n"),
        ('intents.a.say = ["x"]\nintents.A.say = ["y"]', "twice"),
        ('intents.a.say = ["[x] y"]\nintents.b.say = ["y"]', "'y' would be both"),
        ('wake = "x"\nintents.a.say = ["x"]', "the wake phrase"),
        ('expressions = ["x"]\nintents.a.say = ["x"]', "both an expression and a word"),
        ('[intents.a]\nsay = ["x"]\nrequires_lips = true', "Did you mean 'require_lips'"),
        ('[intents.a]\nsay = ["x"]\nwake = "y"', "in 'intents.a': unknown key 'wake'.*above the first"),
        ('[slots]\nexpressions = ["x"]\n[intents.a]\nsay = ["y"]', "above the first"),
        ("pause_s = nan", "pause_s"),
    ],
)
def test_a_fault_is_named(read, source, message):
    with pytest.raises(InputError, match=rf"commands\.toml: .*{message}"):
        read(source)


def compiles_or_is_refused(read, source):
    try:
        grammar = read(source)
    except InputError as error:
        assert "commands.toml" in str(error)
    else:
        assert compile_grammar(grammar).node_count


@fuzzed
@given(st.integers(0, len(EXAMPLE)), st.integers(0, 20), st.text(max_size=4) | st.text("[]{}+\\\"'=.,\n 1"))
def test_no_edit_gives_a_traceback(read, at, cut, inserted):
    compiles_or_is_refused(read, EXAMPLE[:at] + inserted + EXAMPLE[at + cut :])


@fuzzed
@given(st.lists(st.sampled_from(["a", " ", "{s}", *"{}[]+|\\."])).map("".join))
def test_no_pattern_gives_a_traceback(read, pattern):
    compiles_or_is_refused(read, f'slots.s = ["a"]\nintents.it.say = [{json.dumps(pattern)}]')


def meaning(tmp_path, slots, wording, said):
    path = tmp_path / "commands.toml"
    path.write_text(f"[slots]\n{slots}\n[intents.it]\nsay = ['{wording}']\n")
    return compile_grammar(read_grammar(path)).parse(said.split()).slots


@pytest.mark.parametrize(
    ("slots", "wording", "said", "wanted"),
    [
        ("n = { from = 1, to = 60 }", "wait {n}", "wait twenty six", {"n": 26}),
        ("n = { From = -5, To = 200, step = 5 }", "{n}+", "minus five a hundred and five", {"n": [-5, 105]}),
        ("n = [1, 2500]", "{n}", "two thousand five hundred", {"n": 2500}),
        ("t = { Light = ['lamp', 'Bench light'], vac = 'hoover' }", "{t}", "bench light", {"t": "Light"}),
        ("t = ['fan']", "(turn|switch) [the|my] {t}", "switch my fan", {"t": "fan"}),
        ("t = ['fan']", "({t} on|start {t})", "start fan", {"t": "fan"}),
        ("t = ['fan']", "(cough) {t}", "(cough) fan", {"t": "fan"}),
    ],
)
def test_slots_give_programs_values(tmp_path, slots, wording, said, wanted):
    assert meaning(tmp_path, slots, wording, said) == wanted


@pytest.mark.parametrize(
    ("slot", "cure"),
    [
        *(
            (f"['{attempt}']", "from = 1, to = 60")
            for attempt in ("1..60", "1-60", "1 to 60", "range(1, 60)")
        ),
        ("{ from = '1', to = '60' }", "no quotes"),
        ("{ min = 1, max = 60 }", "from = 1, to = 60"),
        ("{ from = 60, to = 1 }", "upwards"),
        ("{ from = 0, to = 999999999999 }", "at most 5000"),
        ("['lamp|light']", "synonyms"),
        ("{ a = ['lamp'], b = ['lamp'] }", "both 'a' and 'b'"),
    ],
)
def test_a_failed_attempt_at_a_slot_is_told_the_right_form(tmp_path, slot, cure):
    with pytest.raises(InputError, match=f"slots.n.*{cure}"):
        meaning(tmp_path, f"n = {slot}", "{n}", "")
