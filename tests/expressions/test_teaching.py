import numpy as np
import pytest

from lipwire.bundled import DEMO_CLIP
from lipwire.errors import InputError
from lipwire.recordings.manifest import Take
from lipwire_export.expressions.examples import Example, find_examples
from lipwire_export.expressions.teach import split_takes, teach_expressions


def take(path, text):
    return Take(path, "", text, path.name)


def test_takes_that_teach_nothing_are_told_apart(smiles):
    good = find_examples(smiles)[0]
    still = np.pad(smiles[0][:3], ((0, 20), (0, 0)), "symmetric")
    found = find_examples([*smiles, still, smiles[0][good.top :], smiles[0][:3], smiles[0][:0]])
    assert all(isinstance(one, Example) for one in found[:4])
    assert all("rest" in problem for problem in found[4:6])
    assert all("no face" in problem for problem in found[6:])


def test_too_few_takes_are_refused_before_any_is_read(tmp_path):
    takes = [take(tmp_path / "none.mp4", text) for text in ("Smile", "smile", "stop")]
    with pytest.raises(InputError, match="'smile' needs 3 takes, and has 2"):
        split_takes(["smile"], takes, tmp_path)


def test_takes_without_video_are_named(face_parts, tmp_path):
    warnings = []
    with pytest.raises(InputError, match="needs 3 usable takes, and has 0"):
        teach_expressions(
            {"smile": [take(DEMO_CLIP, "smile")] * 3}, [], tmp_path, face_parts, 0, warnings.append
        )
    assert warnings == ["demo.wav has no video. It is left out."] * 3


def test_two_names_for_one_expression_get_a_warning(takes, face_parts):
    smiles, warnings = [take(path, "smile") for path in sorted(takes.glob("smile*.mp4"))], []
    teach_expressions({"smile": smiles, "grin": smiles}, [], takes, face_parts, 0, warnings.append)
    assert any("is often taken for" in warning for warning in warnings)


def test_a_word_take_that_sets_off_an_expression_is_named(takes, talking, face_parts):
    *smiles, grinning = [take(path, "smile") for path in sorted(takes.glob("smile*.mp4"))]
    spoken, warnings = [take(talking[1], "words"), take(DEMO_CLIP, "words"), grinning], []
    teach_expressions({"smile": smiles}, spoken, takes, face_parts, 0, warnings.append)
    assert [warning.split()[0] for warning in warnings if "sets off" in warning] == ["smile3.mp4"]
