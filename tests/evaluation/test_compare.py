import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from lipwire.errors import InputError
from lipwire.inputs import Use
from lipwire.recordings.manifest import Take
from lipwire_export.comparison.compare import Comparison
from lipwire_export.comparison.contest import parse_methods
from lipwire_export.comparison.fold import Attempt
from lipwire_export.comparison.material import split_into_folds
from lipwire_export.comparison.standings import standing_of
from lipwire_export.comparison.tables import recommendation
from support import data_set, lipwire


def test_every_method_is_compared_on_real_takes(manifest, tmp_path):
    clips = data_set("arabic_commands") / "ar01"
    texts = {"close": '<b>"x"</b>', "zero": "$zero$"}
    data = manifest(
        [(clips / f"{name}_0{take}.opus", "", texts[name]) for name in texts for take in range(1, 5)]
    )
    methods = "em,em-restarts,hsa,hsa-paper,mce,mmi,immi"
    options = "--methods", methods, "--folds", 2, "--steps", 3, "--jobs", 1, "--json"
    done = lipwire("compare", data, *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr

    comparison = json.loads(done.stdout)
    results = comparison["methods"]
    assert (",".join(results), comparison["split_by"], comparison["pairs"]) == (methods, "take", 8)
    for word in texts.values():
        em, hsa = (results[name]["log_likelihood"][word] for name in ("em", "hsa"))
        assert hsa > em and results["hsa-paper"]["log_likelihood"][word] >= em
    assert all(one["error_percent"] < 25 and one["seconds"] > 0 for one in results.values())
    page = (tmp_path / "comparison.html").read_text(encoding="utf-8")
    assert page.count("<img") == 4 and "&lt;b&gt;&#34;x&#34;&lt;/b&gt;" in page and "<b>" not in page
    assert sorted(path.name for path in tmp_path.iterdir()) == ["comparison.html", "takes.csv"]


@pytest.mark.parametrize(("speakers", "folds"), [(2, 2), (5, 4), (30, 4)])
def test_no_speaker_is_on_both_sides(speakers, folds):
    takes = [Take(Path(), f"s{number % speakers}", "on") for number in range(60)]
    numbers, units, by_speaker = split_into_folds(takes, 4, np.random.default_rng(0))
    assert by_speaker and len(set(numbers)) == folds
    assert len(set(zip(units, numbers, strict=True))) == speakers


def attempt(wrong, copies):
    takes = np.arange(len(wrong)).repeat(copies)
    return Attempt(
        {}, {"on": -10.0}, {"on": 5}, 1.0, np.repeat(wrong, copies).astype(bool), takes, ["on"] * len(takes)
    )


@pytest.mark.parametrize("copies", [1, 20])
def test_the_t_test_is_paired_and_gains_nothing_from_copies(copies):
    em, other = [1, 1, 1, 0, 1, 0, 0, 1], [0, 1, 0, 0, 0, 1, 0, 1]
    standing = standing_of([attempt(other, copies)], [attempt(em, copies)], np.arange(8))
    assert standing.error_percent == 37.5
    assert standing.p_value == pytest.approx(stats.ttest_rel(other, em).pvalue, rel=0.01)


@pytest.mark.parametrize(
    ("errors", "headline", "options"),
    [
        ({"hsa": 19, "mce": 20}, "Use the default", "as usual"),
        ({"hsa": 8, "mce": 2, "immi": 19}, "Use mce.", "--trainer em --refine mce"),
        ({"hsa": 38, "mce": 19}, "Use em.", "--trainer em --refine none"),
    ],
)
def test_one_trainer_is_recommended_and_never_on_luck(errors, headline, options):
    attempts = {name: [attempt(np.arange(40) < count, 1)] for name, count in ({"em": 20} | errors).items()}
    methods = {name: standing_of(own, attempts["em"], np.arange(40)) for name, own in attempts.items()}
    sizes = {"takes": 40, "folds": 1, "pairs": 40, "trials": 40, "hsa_paper_steps": 1}
    verdict = recommendation(Comparison(use=Use.AUDIO, split_by="take", methods=methods, **sizes))
    assert verdict.headline.startswith(headline) and options in verdict.next_step
    assert "50% (20 of 40)" in verdict.facts[0]


def test_em_always_runs_and_a_misspelt_method_is_refused():
    assert list(parse_methods(["HSA, immi", "hsa"])) == ["em", "hsa", "immi"]
    with pytest.raises(InputError, match="Did you mean 'hsa-paper'"):
        parse_methods(["hsa_paper"])
