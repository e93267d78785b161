"""Users' text: one spelling for each word, and forms that stay text in names, topics and spreadsheets."""

import difflib
import hashlib
import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import unquote

# Control codes, direction marks, soft hyphens and zero-width spaces. Joiners stay: Persian needs them.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
)
# Nobody says the full stop in "Lamp on.", and "on." must not become a second word that sounds like "on".
_MARKS = ".,!?;:…،؟。，！？"
_PUNCTUATION_AFTER_WORD = re.compile(rf"(?<=[^\s\\{_MARKS}])[{_MARKS}]++(?=[\s\]]|$)")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_MAX_NAME_BYTES = 200  # file systems allow 255, and callers add a number and a suffix


def tidy(text: str) -> str:
    """A name as it looks: NFC, with single spaces and nothing invisible. Its case is kept."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", text).split()))


def normalise(text: str) -> str:
    """The one spelling of a word or phrase: tidy, in lower case, and without sentence punctuation."""
    return _PUNCTUATION_AFTER_WORD.sub("", tidy(text.lower().replace("’", "'")))


def words_of(text: str) -> tuple[str, ...]:
    return tuple(normalise(text).split())


def percent_encode(text: str) -> str:
    """Keep letters and digits of any script, `-` and `_`, and write all else as in a URL."""
    return "".join(
        character if character in "-_" or unicodedata.category(character)[0] in "LMN" else _escaped(character)
        for character in text
    )


def _escaped(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))


def safe_file_name(text: str) -> str:
    """One harmless path component on any system. `text_of_file_name` undoes it, unless it had to be cut."""
    name = percent_encode(tidy(text)).replace("%20", " ") or "%20"
    if name.startswith("-") or _WINDOWS_DEVICE.fullmatch(name):
        name = _escaped(name[0]) + name[1:]
    encoded = name.encode()
    if len(encoded) <= _MAX_NAME_BYTES:
        return name
    digest = hashlib.sha256(encoded).hexdigest()[:12]
    return f"{encoded[: _MAX_NAME_BYTES - 13].decode(errors='ignore')}~{digest}"


def text_of_file_name(name: str) -> str:
    return unquote(name)


def safe_cell(text: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula. `text_of_cell` undoes it."""
    return f"'{text}" if _FORMULA.match(text) else text


def text_of_cell(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a name cannot steer the terminal."""
    return text.translate({code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))})


def quoted(text: str) -> str:
    """Users' text for a message: short, and with no control character that a terminal would obey."""
    return repr(text if len(text) <= 80 else f"{text[:77]}...")


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that gives the nearest choice, or else the first few."""
    by_spelling = {normalise(choice): choice for choice in choices}
    if nearest := difflib.get_close_matches(normalise(wrong)[:80], by_spelling, n=1):
        return f"Did you mean {quoted(by_spelling[nearest[0]])}?"
    return f"The choices are: {', '.join(map(quoted, list(by_spelling.values())[:20])) or 'none'}."


def path_as_text(path: str) -> str:
    """A file's name need not be UTF-8, and JSON must be."""
    return path.encode(errors="surrogateescape").decode(errors="replace")
