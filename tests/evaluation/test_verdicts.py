"""What the reports conclude, and how Chromium shows them on a phone and on a desk."""

from pathlib import Path

import pytest

from browser import WIDTHS_PX, look_at
from lipwire.devices.media import read_audio
from lipwire.model.file import load_model
from lipwire.project import Project
from lipwire.recordings.manifest import Take
from lipwire_export.data.clips import Clip
from lipwire_export.evaluation.accuracy import accuracy_findings, verdict_of, word_blocks
from lipwire_export.evaluation.conditions import Noise
from lipwire_export.evaluation.evaluate import Plan, evaluate
from lipwire_export.evaluation.page import Grade
from lipwire_export.evaluation.report import write_report
from lipwire_export.evaluation.run_report import write_run_report
from lipwire_export.evaluation.trials import TakeTrial
from lipwire_export.progress import Progress


def trials(count, said="on", heard=None, *, accepted=True, noisy=False):
    words = tuple(said.split())
    guess = words if heard is None else tuple(heard.split())
    takes = [
        Take(Path(f"takes/{said}/{heard}{number}.wav"), "ana", said, "takes.csv row 7")
        for number in range(count)
    ]
    return [TakeTrial(take, words, guess, accepted and bool(guess), noisy) for take in takes]


@pytest.mark.parametrize(
    ("tried", "grade", "fact", "next_step"),
    [
        (
            trials(39) + trials(1, heard=""),
            Grade.GOOD,
            "97.5% (39 of 40) of the commands right in quiet",
            "Serve",
        ),
        (trials(10) + trials(30, accepted=False), Grade.POOR, "25% (10 of 40)", "more takes of 'on'"),
        (
            trials(38) + trials(2, heard="off"),
            Grade.FAIR,
            "5% (2 of 40) for another",
            "words that differ more",
        ),
        (
            trials(40) + trials(9, heard="", noisy=True),
            Grade.FAIR,
            "0% (0 of 9) right in noise",
            "microphone",
        ),
        (trials(99) + trials(3, "off", ""), Grade.FAIR, "often misses 'off'", "more takes of 'off'"),
        (trials(4), Grade.GOOD, "these figures are rough", "Serve"),
    ],
)
def test_the_worst_finding_sets_the_grade_and_the_next_step(tried, grade, fact, next_step):
    verdict = verdict_of(accuracy_findings(tried), "Serve it.")
    assert verdict.grade is grade and fact in " ".join(verdict.facts) and next_step in verdict.next_step


def test_each_word_is_marked_in_its_sentence_and_the_worst_comes_first():
    tried = trials(3, "lamp on") + trials(1, "lamp on", "lamp off") + trials(2, "lamp on", "", noisy=True)
    table, _ = word_blocks(tried)
    assert table.rows == [("on", (3, 4), (0, 2), "off (1×)"), ("lamp", (4, 4), (0, 2), None)]


def test_a_model_with_no_takes_claims_no_accuracy(tmp_path, capsys):
    write_run_report(tmp_path, load_model("builtin"), [], [], {}, Progress())
    assert "built, but not tested" in capsys.readouterr().err
    assert "Each word" not in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("width_px", WIDTHS_PX)
def test_the_training_report_plays_a_bad_take_and_counts_what_was_not_heard(
    browser, width_px, yes, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Project().create()
    tried = trials(9, "yes") + trials(9, "no") + trials(1, "no", "yes") + trials(2, "yes", "", noisy=True)
    sound = read_audio(yes)
    clips = [Clip(one.take, sound[::-1] if one.wrong else sound, None) for one in tried]
    write_run_report(tmp_path, load_model("builtin"), clips, tried, {}, Progress())
    browser.get((tmp_path / "report.html").as_uri())
    look_at(browser, "training", width_px)

    headings = [one.text for one in browser.find_elements("css selector", "h2")]
    assert headings[1:] == ["Each word", "Takes to check", "Technical details"]
    assert "One take needs checking" in browser.find_element("id", "verdict").text
    [card] = browser.find_elements("css selector", "article")
    for said in ("recognised as 'yes'", "Delete takes.csv row 7", "lipwire record --speaker ana"):
        assert said in card.text
    decoded = "const [audio, done] = arguments; audio.onloadeddata = () => done(audio.duration); audio.load()"
    assert browser.execute_async_script(decoded, card.find_element("tag name", "audio")) == pytest.approx(2.4)
    last_row = browser.find_elements("css selector", ".matrix tr:last-child td")
    assert [cell.text for cell in last_row] == ["", "9", "2"]


def test_the_evaluation_is_readable_at_both_widths(browser, eager_model, yes, manifest, tmp_path):
    data, plan = manifest([(yes, "ana", "yes"), (yes, "ben", "no")]), Plan([], [None, 10], Noise.SYNTHETIC)
    write_report(
        tmp_path / "page.html", "model.lwm", evaluate(eager_model, data, [yes], plan, Progress()), []
    )
    browser.get((tmp_path / "page.html").as_uri())
    for width_px in WIDTHS_PX:
        look_at(browser, "evaluation", width_px)
        assert "False alarms by audio" in browser.find_element("id", "verdict").text
        scrolling = (
            "return [...document.querySelectorAll('.wide')].filter(t => t.scrollWidth > t.clientWidth)"
        )
        assert not browser.execute_script(scrolling)
        shrinkage = browser.execute_script("return [...document.images].map(i => i.width / i.naturalWidth)")
        assert min(shrinkage) > 0.85
