import json

from msgspec.structs import replace

from lipwire.cli.inspect import _sections
from lipwire.grammar.spec import Grammar, Intent
from lipwire.model.file import dump_model
from lipwire.model.summary import summarise
from lipwire.vision.types import FaceParts
from support import lipwire


def test_a_pipe_gets_one_object(eager):
    summary = json.loads(lipwire("inspect", eager).stdout)
    assert "yes" in summary["words"] and "yes" in summary["grammar"]["intents"]
    assert abs(summary["calibration"]["audio"]["proven_per_h"] - 3 / 2) < 0.03  # none in two hours


def test_sizes_add_up_to_the_file_with_pretrained_parts_apart(eager_model):
    model = replace(eager_model, face=FaceParts(bytes(20_000), bytes(30_000)))
    sizes = summarise(model).sizes
    assert sizes.pretrained.items() >= {"face.mesh": 30_000, "face.detector": 20_000}.items()
    assert sizes.pretrained["speech.second_pass.encoder"] == len(model.speech.second_pass.encoder)
    assert 0 < len(dump_model(model)) - sizes.own_bytes - sizes.pretrained_bytes < 1000


def test_a_person_sees_the_rules_and_what_the_hours_prove(eager_model):
    grammar = Grammar("go", slots={"way": ("up", "down")}, intents={"move": Intent(("{way}",), ("ana",))})
    shown = _sections(summarise(replace(eager_model, grammar=grammar)))
    assert {"move: {way} (only ana)", "{way} = up, down"} <= set(shown["Grammar"])
    assert "None in 2.0 hours of background shows only a rate under 1.4" in shown["Calibration"][0]
