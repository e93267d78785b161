"""One look for every plot."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cycler import cycler
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lipwire_export.evaluation.page import Chart, data_uri

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_WIDTH_IN = 4.2  # on a phone's 358 px, type is still 12 px
_STYLE: Any = {
    "axes.prop_cycle": cycler(linestyle=("-", "--", ":")) * cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebf0",
    "legend.frameon": False,
    "text.parse_math": False,  # a word with dollar signs is no formula
    "svg.fonttype": "none",  # the browser has fonts for every script, and shapes them
    "svg.hashsalt": "lipwire",
}


@contextmanager
def plot(x_label: str, y_label: str, height_in: float = 3.0) -> Iterator[Axes]:
    """Call `chart` or `picture` inside the block. Lines that have labels get a legend."""
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure(figsize=(_WIDTH_IN, height_in), layout="constrained").add_subplot(
            xlabel=x_label, ylabel=y_label
        )


def picture(axes: Axes, kind: str) -> bytes:
    """As "svg" or "png"."""
    figure, file = axes.get_figure(), io.BytesIO()
    assert isinstance(figure, Figure)
    if labels := axes.get_legend_handles_labels()[1]:
        figure.legend(loc="outside lower center", ncols=2)
        figure.set_figheight(figure.get_figheight() + 0.1 * len(labels))
    figure.savefig(file, format=kind, dpi=170, metadata={"Date": None} if kind == "svg" else None)
    return file.getvalue()


def chart(axes: Axes, caption: str) -> Chart:
    return Chart(data_uri("image/svg+xml", picture(axes, "svg")), caption)
