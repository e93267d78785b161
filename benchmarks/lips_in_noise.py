"""Word errors on GRID for sound, lips, both, and a covered mouth, from clean down to -10 dB of babble."""

from lipwire.model.file import load_model
from lipwire_export.evaluation.charts import picture, plot
from lipwire_export.evaluation.conditions import Condition, Noise, View
from lipwire_export.evaluation.evaluate import Plan, evaluate
from lipwire_export.progress import Progress
from lipwire_export.workers import workers
from workshop import Workshop

LEVELS = (None, 10, 5, 0, -5, -10)
NAMES = {View.AUDIO: "Sound", View.LIPS: "Lips", View.BOTH: "Both", View.COVERED: "Both, mouth covered"}


def main() -> None:
    shop = Workshop.from_arguments(__doc__)
    model, plan = load_model(shop.model("grid")), Plan(list(NAMES), LEVELS, Noise.BABBLE, false_alarms=False)
    with workers(), Progress() as progress:
        results = evaluate(model, shop.data / "grid", [shop.data / "read_speech"], plan, progress).results()
    rows = {(one.use, one.snr_db): one for one in results.conditions}
    errors = {view: [rows[view, level].word_error_percent for level in LEVELS] for view in NAMES}
    labels = [Condition(View.BOTH, level).level for level in LEVELS]

    print(f"| Word errors, % | {' | '.join(labels)} |\n|---{'|--:' * len(LEVELS)}|")
    for view, name in NAMES.items():
        print(f"| {name} | {' | '.join(map(str, errors[view]))} |")
    for title, share in (("right", "hit_percent"), ("wrong", "wrong_percent")):
        for view in (View.LIPS, View.BOTH):
            cells = " | ".join(str(getattr(rows[view, level], share)) for level in LEVELS)
            print(f"| {NAMES[view]}: sentences published and {title}, % | {cells} |")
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
        (shop.folder / "lips_in_noise.png").write_bytes(picture(axes, "png"))


if __name__ == "__main__":
    main()
