"""The edit distance between two sentences."""

from collections.abc import Sequence


def word_errors(said: Sequence[str], heard: Sequence[str]) -> int:
    """Substitutions, deletions and insertions."""
    costs = list(range(len(said) + 1))  # of turning each prefix of `said` into what has been heard so far
    for word in heard:
        diagonal, costs[0] = costs[0], costs[0] + 1
        for place, wanted in enumerate(said, 1):
            diagonal, costs[place] = (
                costs[place],
                min(diagonal + (word != wanted), costs[place] + 1, costs[place - 1] + 1),
            )
    return costs[-1]
