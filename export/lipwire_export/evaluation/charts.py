"""One look for every plot."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cycler import cycler
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lipwire_export.evaluation.page import Chart

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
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
def plot(x_label: str, y_label: str, height_in: float = 3.4) -> Iterator[Axes]:
    """Call `chart` or `picture` inside the block. Lines that have labels get a legend."""
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure(figsize=(8, height_in), layout="constrained").add_subplot(xlabel=x_label, ylabel=y_label)


def picture(axes: Axes, kind: str) -> bytes:
    """As "svg" or "png"."""
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure, file = axes.get_figure(), io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(file, format=kind, dpi=110, metadata={"Date": None} if kind == "svg" else None)
    return file.getvalue()


def chart(axes: Axes, caption: str) -> Chart:
    return Chart(f"data:image/svg+xml;base64,{base64.b64encode(picture(axes, 'svg')).decode()}", caption)
