"""Digits from FSDD's train rows: single test clips, strings joined from them, and what quantising changes."""

import numpy as np
from msgspec.structs import replace

from lipwire import Recognizer, load_model
from lipwire.devices.media import read_audio
from lipwire.inputs import SAMPLE_RATE
from lipwire_export.training.trials import as_exported
from lipwire_export.word_errors import word_errors
from workshop import LIPWIRE, Workshop, cpu_s


def heard(recognizer: Recognizer, sound: np.ndarray) -> list[str]:
    stream = recognizer.stream()
    events = stream.feed(sound) + stream.finish()
    return [word.text for event in events if event.type == "command" for word in event.words]


def trained(shop: Workshop, name: str, *options: object):
    cpu_s([*LIPWIRE, "train", shop.data / "fsdd", *options, "-o", shop.folder / name])
    return replace(load_model(shop.folder / name / "trained.lwm"), voices=None)


def main() -> None:
    shop = Workshop.from_arguments(__doc__)
    takes = shop.takes("fsdd", "test")
    sounds = [read_audio(take.path) for take in takes]
    model = trained(shop, "run-fsdd")
    exact, exported = (
        [heard(one, sound) for sound in sounds] for one in map(Recognizer, (model, as_exported(model)))
    )
    right = np.mean([words == [take.text] for words, take in zip(exported, takes, strict=True)])
    changed = sum(one != other for one, other in zip(exact, exported, strict=True))
    print(f"single digits right and accepted: {right:.1%}; quantising changes {changed} of {len(takes)}")

    grammar = shop.folder / "strings.toml"
    grammar.write_text(
        f'[slots]\ndigit = {sorted({take.text for take in takes})}\n[intents.a]\nsay = ["{{digit}}+"]'
    )
    recognizer = Recognizer(as_exported(trained(shop, "run-strings", "--commands", grammar)))
    rng, errors, lengths = np.random.default_rng(0), [], []
    for speaker in rng.choice([take.speaker for take in takes], 100):
        picked = rng.choice(
            [place for place, take in enumerate(takes) if take.speaker == speaker], rng.integers(2, 8)
        )
        parts = [np.pad(sounds[place], (0, int(rng.uniform(0, 0.3) * SAMPLE_RATE))) for place in picked]
        errors.append(
            word_errors([takes[place].text for place in picked], heard(recognizer, np.concatenate(parts)))
        )
        lengths.append(len(picked))
    print(f"2 to 7 digits: {errors.count(0)} of 100 right, {sum(errors) / sum(lengths):.1%} word errors")


if __name__ == "__main__":
    main()
