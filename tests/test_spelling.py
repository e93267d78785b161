import pytest

from lipwire_export.spelling import PHONES, pronunciations, spell, unspellable


@pytest.mark.parametrize(
    ("spelling", "phones"),
    [
        ("lamp", "L AE M P"),
        ("lipwire", "L IH P W AY ER"),  # in no dictionary
        ("Café", "K AX F EY"),
        ("ice-box", "AY S B AA K S"),
        ("12", "T W EH L V"),
        ("/l ae1 m p/", "L AE M P"),
    ],
)
def test_english_is_spelt_out(spelling, phones):
    assert tuple(phones.split()) in pronunciations(spelling)


def test_every_rule_gives_phones_that_the_model_has():
    for word in ("extractor", "buttonhook", "lochs", "zhuzh", "croissanty", "thwoip", "x", "q" * 40):
        assert all(way and set(way) <= set(PHONES) for way in pronunciations(word)) and pronunciations(word)


def test_other_words_need_takes():
    words = {"등불", "zq3x", "=1+1", "a" * 300, "/lamp/"}
    assert unspellable({"lamp", *words}, {}) == words


def test_a_respelling_takes_the_place_of_the_words_own():
    assert spell(["r2"], {"r2": ("are two", "/AA R/")}) == {
        "r2": [("AA", "R", "T", "UW"), ("ER", "T", "UW"), ("AA", "R")]
    }
