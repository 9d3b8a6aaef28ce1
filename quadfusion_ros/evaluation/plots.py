"""Success, precision and attribute plots of one or more evaluations."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from quadfusion_ros.evaluation.metrics import NORMALISED, OVERLAPS, PIXELS
from quadfusion_ros.output import replacing

Summaries = Mapping[str, dict[str, Any]]  # by the name in the legend

_CURVES = {
    "success": (OVERLAPS, "sr", "Overlap threshold (IoU)", "Success"),
    "precision": (PIXELS, "pr", "Centre error threshold (px)", "Precision"),
    "normalised": (NORMALISED, "npr", "Centre error threshold (box sizes)", "Normalised precision"),
}
_RADAR_AXES = 3  # fewer make no polygon


def write_plots(folder: Path, summaries: Summaries) -> None:
    figures = {name: _curves(summaries, name) for name in _CURVES}
    first, *others = (summary["attributes"] for summary in summaries.values())
    attributes = [name for name in first if all(name in other for other in others)]
    if len(attributes) >= _RADAR_AXES:
        figures["attributes"] = _radar(summaries, attributes)
    else:
        (folder / "attributes.png").unlink(missing_ok=True)
    for name, figure in figures.items():
        with replacing(folder / f"{name}.png") as scratch:
            figure.savefig(scratch, dpi=120)


def _curves(summaries: Summaries, name: str) -> Figure:
    thresholds, key, x_label, title = _CURVES[name]
    figure = Figure(figsize=(5.5, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel="Frames (%)", title=title)
    for label, summary in sorted(summaries.items(), key=lambda item: -item[1]["overall"][key]):
        colour = f"C{list(summaries).index(label)}"
        legend = f"[{summary['overall'][key]:.1f}] {_literal(label)}"
        axes.plot(thresholds, summary["curves"][name], colour, label=legend)
    axes.set(xlim=(0, thresholds[-1]), ylim=(0, 101))
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _radar(summaries: Summaries, attributes: list[str]) -> Figure:
    figure = Figure(figsize=(11, 6), layout="constrained")
    angles = np.linspace(0, 2 * np.pi, len(attributes) + 1)
    for position, key in enumerate(("sr", "pr"), 1):
        axes = figure.add_subplot(1, 2, position, projection="polar", theta_offset=np.pi / 2)
        for summary in summaries.values():
            values = [summary["attributes"][name][key] for name in [*attributes, attributes[0]]]
            axes.plot(angles, values, marker=".")
            axes.fill(angles, values, alpha=0.08)
        axes.set(ylim=(0, 100), title=f"{key.upper()} by attribute", theta_direction=-1)
        axes.set_xticks(angles[:-1], attributes)
    figure.legend(axes.lines, [f" {_literal(label)}" for label in summaries], loc="lower center")
    return figure


def _literal(text: str) -> str:
    return text.replace("$", r"\$")  # two of them would start a formula
