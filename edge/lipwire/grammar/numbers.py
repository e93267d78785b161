"""How whole numbers are said in English."""

LARGEST_NUMBER = 999_999
_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()


def wordings_of(number: int) -> list[str]:
    """The usual way first: "one hundred five", then "one hundred and five", "a hundred five" and so on."""
    if number < 0:
        return [f"minus {wording}" for wording in wordings_of(-number)]
    wordings = _unsigned(number)
    return wordings + [f"a {one[4:]}" for one in wordings if one.startswith("one ")]


def _unsigned(number: int) -> list[str]:
    if number < 20:
        return [_UNITS[number]]
    if number < 100:
        return [_TENS[number // 10 - 2] + f" {_UNITS[number % 10]}" * bool(number % 10)]
    scale, name = (100, "hundred") if number < 1000 else (1000, "thousand")
    count, rest = divmod(number, scale)
    joins = (" ", " and ") if rest < 100 else (" ",)
    tails = [join + tail for join in joins for tail in _unsigned(rest)] if rest else [""]
    return [f"{head} {name}{tail}" for head in _unsigned(count) for tail in tails]
