import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lipwire.text import normalise, safe_cell, safe_file_name, text_of_cell, text_of_file_name, tidy, words_of


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("  Lamp\u00a0 ON\t", ("lamp", "on")),
        (unicodedata.normalize("NFD", "불 Café"), ("불", "café")),
        ("\u200fافتح\u200e؟", ("افتح",)),
        ("Straße", ("straße",)),
        ("Don’t stop, now.\0", ("don't", "stop", "now")),
        ('2.5 ../x =1+1 <b>"x"</b> ?', ("2.5", "../x", "=1+1", '<b>"x"</b>', "?")),
    ],
)
def test_words_have_one_spelling(typed, words):
    assert words_of(typed) == words


@given(st.text() | st.text("aİΣe\u0301\u200b .,]\\"))
def test_normalising_twice_changes_nothing(text):
    assert normalise(normalise(text)) == normalise(text)


@given(st.text(max_size=16))
@example("../x")
@example("..")
@example("-rf")
@example("100%20")
def test_a_file_name_is_one_visible_component_that_reads_back(text):
    name = safe_file_name(text)
    assert name[0] not in ".-" and not set(name) & set('/\\<>:"|?*\0')
    assert tidy(text_of_file_name(name)) == tidy(text)


def test_file_names_suit_every_file_system():
    first, second = (safe_file_name("가" * 200 + ending) for ending in "ab")
    assert first != second and len(first.encode()) <= 200
    assert safe_file_name("con") == "%63on"
    assert safe_file_name("불 켜") == "불 켜"


@given(st.text("'=+-@\ta1"))
def test_a_cell_is_no_formula_and_reads_back(text):
    assert not safe_cell(text).startswith(tuple("=+-@\t"))
    assert text_of_cell(safe_cell(text)) == text
