import base64
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from lipwire.errors import InputError
from lipwire_export.evaluation.charts import chart, plot
from lipwire_export.evaluation.page import (
    Bullets,
    Grade,
    Recording,
    Table,
    Terms,
    Verdict,
    check_page_path,
    confusions,
    print_blocks,
    write_page,
)
from lipwire_export.evaluation.pairing import paired_words

AWKWARD = ['<b>"x"</b>', '"><script>alert(1)</script>', "{{ 7 * 7 }}", "$\\frac$", "a&amp;b", "إغلاق"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.attributes = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text)


@pytest.mark.parametrize("word", AWKWARD)
def test_words_stay_text_in_every_block(tmp_path, word):
    with plot("x", "y") as axes:
        axes.set_yticks([0], [word])
        drawn = chart(axes, word)
    terms = Terms({word: word})
    blocks = [
        word,
        Table([word], [[word]]),
        Bullets([word]),
        terms,
        Recording(word, word, None, terms),
        drawn,
    ]
    matrix = confusions(Counter({(word, word): 1}))
    write_page(
        tmp_path / "page.html", word, Verdict(Grade.GOOD, word, [word], word), {word: blocks}, {"": matrix}
    )

    page = Page(tmp_path / "page.html")
    assert not page.tags & {"b", "script"}
    assert page.texts.count(word) == 18  # the title twice, the heading, and each place in the blocks
    assert ("alt", word) in page.attributes
    assert [value for name, value in page.attributes if name in ("src", "href")] == [drawn.address]
    assert word in ElementTree.fromstring(base64.b64decode(drawn.address.partition(",")[2])).itertext()


def test_words_cannot_steer_the_terminal(capsys):
    print_blocks(["[red]a\x1b[2J", Table(["word"], [["[bold]b\x1b[2J"]])])
    shown = capsys.readouterr().out
    assert "[red]a\\x1b[2J" in shown and "[bold]b\\x1b[2J" in shown


def test_a_large_vocabulary_lists_its_confusions():
    counts = Counter({(f"w{n}", f"w{n}"): 9 for n in range(500)}) + Counter({("w1", "w2"): 3})
    assert confusions(counts)[-1].rows == [("w1", "w2", 3)]


@pytest.mark.parametrize("name", ["model.lwm", "missing/report.html"])
def test_a_bad_report_path_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=name):
        check_page_path(tmp_path / name)


def test_words_pair_up_around_a_lost_one():
    pairs = list(paired_words(["turn", "the", "lamp", "on"], ["turn", "lamp", "off"]))
    assert pairs == [("turn", "turn"), ("the", ""), ("lamp", "lamp"), ("on", "off")]
