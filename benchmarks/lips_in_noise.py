"""Word errors for sound, lips, both, and both with the mouth covered, from clean down to -10 dB of babble.

python benchmarks/lips_in_noise.py MODEL DATA/grid --babble DATA/read_speech -o lips_in_noise.png
"""

import argparse
from pathlib import Path

from lipwire.model.file import load_model
from lipwire_export.evaluation.charts import picture, plot
from lipwire_export.evaluation.conditions import Condition, Noise, View
from lipwire_export.evaluation.evaluate import Plan, evaluate
from lipwire_export.progress import Progress
from lipwire_export.workers import workers

LEVELS = (None, 20, 10, 5, 0, -5, -10)
NAMES = {View.AUDIO: "Sound", View.LIPS: "Lips", View.BOTH: "Both", View.COVERED: "Both, mouth covered"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="videos; the test rows are used")
    parser.add_argument("--babble", type=Path, required=True, help="talk; the test rows are used")
    parser.add_argument("-o", "--output", type=Path, default=Path("lips_in_noise.png"))
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()

    plan = Plan(list(NAMES), LEVELS, Noise.BABBLE, false_alarms=False)
    with workers(jobs=options.jobs), Progress() as progress:
        results = evaluate(
            load_model(options.model), options.data, [options.babble], plan, progress
        ).results()
    rows = {(one.use, one.snr_db): one for one in results.conditions}
    errors = {view: [rows[view, level].word_error_percent for level in LEVELS] for view in NAMES}
    labels = [Condition(View.BOTH, level).level for level in LEVELS]

    print(f"| Word errors, % | {' | '.join(labels)} |\n|---{'|--:' * len(LEVELS)}|")
    for view, name in NAMES.items():
        print(f"| {name} | {' | '.join(map(str, errors[view]))} |")
    sound, lips, both, covered = errors.values()
    behind = max(fused - min(singles) for fused, *singles in zip(both, sound, lips, strict=True))
    apart = max(abs(hidden - alone) for hidden, alone in zip(covered, sound, strict=True))
    print(
        f"\n{rows[View.BOTH, None].commands} takes. At worst, both is {behind:+.1f} points from the better "
        f"single stream, and with the mouth covered {apart:.1f} points from sound alone."
    )
    with plot("Speech over babble", "Word errors, %") as axes:
        for (view, name), style in zip(NAMES.items(), ("-o", "-s", "-D", ":x"), strict=True):
            axes.plot(labels, errors[view], style, label=name)
        options.output.write_bytes(picture(axes, "png"))


if __name__ == "__main__":
    main()
