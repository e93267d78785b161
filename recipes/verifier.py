"""Learn the verifier's weights from the development sets, and put them in the package and in `builtin`.

    python -m recipes.verifier CORPUS WORK DATA [--reuse]

It prints what each set's commands and rivals come to. `--reuse` fits again to the last run's hypotheses.
"""

import argparse
import pickle
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from scipy import optimize, special

from lipwire.arrays import Floats
from lipwire.bundled import BUILTIN_MODEL
from lipwire.inputs import Use
from lipwire.model.file import load_model, save_model
from lipwire.model.verifier import ContextFeatures, Logistic, Verifier
from lipwire.recognition.rescoring import Hypothesis
from lipwire_export.data.background import load_background
from lipwire_export.training.phones import VERIFIERS, LearntVerifier, bundled_verifier
from lipwire_export.workers import run_jobs, workers
from recipes.development import GROUPS, Result, Sources, try_vocabulary
from recipes.phones.speech import read_manifest

# The features that each part weighs, with the sign that its weight must have; 0 leaves it free.
_ANY_WORD = {"clarity": 0, "haste": 0, "slowness": -1, "log_frames": 0, "log_words": 1, "lone": 0}
SIGNS = {
    "spelt": {"mismatch": -1, "worst_llr": 1, "missing_phone": -1, **_ANY_WORD},
    "taught": {"distance": -1, "similarity": 1, "shortfall": 1, "mean_llr": 1, "worst_llr": 1, **_ANY_WORD},
    "unrivalled": {"margin_nats": 1},
    "alone": dict.fromkeys(ContextFeatures._fields, -1),
}
WRONG_COMMAND_COST = 2.0  # in missed commands: a miss is put right by saying it again
_NEAR_WEIGHT = 0.5  # the sets have far more near misses than life has
_RIDGE = 1e-4
_MISLABELLED = 0.005  # the corpora are crowd-sourced, and no one row should bend the weights


def fit(hypotheses: Sequence[Hypothesis], right: Sequence[bool], weights: Sequence[float]) -> LearntVerifier:
    """The likeliest weights, where a hypothesis is right only if every word is and it stands alone."""
    columns = [(part, name) for part, signs in SIGNS.items() for name in (*signs, "")]
    rows, owners = [], []
    for owner, one in enumerate(hypotheses):
        claims = [("taught" if word.taught else "spelt", word.features) for word in one.words]
        claims += [("unrivalled", word.features) for word in one.words]
        for claim, features in (*claims, ("alone", one.context)):
            rows.append([(part == claim) * getattr(features, name, 1.0) for part, name in columns])
            owners.append(owner)
    table, labels, shares = np.array(rows), np.array(right), np.array(weights) / np.sum(weights)

    def loss(values: Floats) -> tuple[float, Floats]:
        log_odds = table @ values
        chance = np.exp(np.bincount(owners, special.log_expit(log_odds)))
        told = _MISLABELLED + (1 - 2 * _MISLABELLED) * np.where(labels, chance, 1 - chance)
        slopes = -shares * (1 - 2 * _MISLABELLED) * np.where(labels, chance, -chance) / told
        gradient = (slopes[owners] * special.expit(-log_odds)) @ table
        return -shares @ np.log(told) + _RIDGE * values @ values / 2, gradient + _RIDGE * values

    signs = [SIGNS[part].get(name, 0) for part, name in columns]
    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs]
    start = [0.2 * sign if name else 2.0 for sign, (_, name) in zip(signs, columns, strict=True)]
    found = dict(
        zip(columns, optimize.minimize(loss, start, jac=True, bounds=bounds).x.round(3).tolist(), strict=True)
    )
    parts = {
        part: Logistic({name: found[part, name] for name in signs if found[part, name]}, found[part, ""])
        for part, signs in SIGNS.items()
    }
    return LearntVerifier(**parts, threshold=round(float(np.log(WRONG_COMMAND_COST)), 3))


def fit_results(results: Sequence[Result]) -> LearntVerifier:
    """Each group counts by the root of its size, so that none decides alone."""
    sizes = Counter(result.group for result in results)
    rows = [
        (
            one,
            result.is_right(one),
            sizes[result.group] ** -0.5 * (_NEAR_WEIGHT if result.kind == "near" else 1),
        )
        for result in results
        for one in result.hypotheses
    ]
    return fit(*zip(*rows, strict=True))


def print_figures(results: Sequence[Result], verifier: Verifier) -> None:
    outcomes, bins = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for result in results:
        heard, row = [replace(one, verifier=verifier) for one in result.hypotheses], outcomes[result.group]
        accepted = [result.is_right(one) for one in heard if one.accepted]
        if result.kind == "command":
            row["proposed"].append(any(map(result.is_right, heard)))
            row[f"right {result.condition}"].append(accepted == [True])
            row["wrong"].append(not all(accepted))
        else:
            row[f"fired {result.kind}"].append(bool(accepted))
        for one in heard:
            bins[np.digitize(one.confidence, (0.5, 0.7, 0.9, 0.97))].append(
                (one.confidence, result.is_right(one))
            )
    for group, row in outcomes.items():
        print(f"{group}:", ", ".join(f"{name} {100 * np.mean(row[name]):.1f}" for name in sorted(row)))
    print(
        "confidence against share right:",
        *("{:.2f}/{:.2f}".format(*np.mean(bins[one], axis=0)) for one in sorted(bins)),
    )


def store(learnt: dict[str, LearntVerifier]) -> None:
    """Beside those for the other uses."""
    every = msgspec.json.decode(VERIFIERS.read_bytes()) | learnt
    VERIFIERS.write_bytes(msgspec.json.format(msgspec.json.encode(every)) + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "work", "data"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--reuse", action="store_true")
    arguments = parser.parse_args()
    saved = arguments.work / "development.pickle"
    if not arguments.reuse:
        rows = read_manifest(arguments.corpus)
        beds = [
            arguments.corpus / row["path"]
            for row in rows
            if row["corpus"] == "noise" or (row["corpus"], row["split"]) == ("read_speech", "dev")
        ]
        with workers():
            sources = Sources(
                arguments.corpus, arguments.work, arguments.data, load_background(beds, arguments.work)
            )
            jobs = [(group, sources, seed) for group, (_, count) in GROUPS.items() for seed in range(count)]
            saved.write_bytes(pickle.dumps(list(run_jobs(try_vocabulary, jobs))))
    vocabularies = pickle.loads(saved.read_bytes())
    for name in ("audio", "light"):
        results = [result for one in vocabularies for result in one[name]]
        store({name: fit_results(results)})
        print(f"\n{name}")
        print_figures(results, bundled_verifier(Use.AUDIO, light=name == "light"))
    model = load_model("builtin")
    speech = msgspec.structs.replace(
        model.speech, verifiers={Use.AUDIO: bundled_verifier(Use.AUDIO, light=False)}
    )
    save_model(msgspec.structs.replace(model, speech=speech), BUILTIN_MODEL)


if __name__ == "__main__":
    main()
