"""A study as a picture."""

from pathlib import Path

import numpy as np

from ballpass.datasets.evaluation.study import Result, Study
from ballpass.errors import InputError, needs_extra
from ballpass.report.plots import COLOURS, INK, save
from ballpass_models.evaluation.scores import ANSWERS, defect_scores

with needs_extra("plot", "--plot"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")


def check_destination(path: Path) -> None:
    """Before minutes of work, not after."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"--plot {path}: name a file that ends in {', '.join(FORMATS)}")
    if not path.parent.is_dir():
        raise InputError(f"--plot {path}: there is no folder {path.parent}")


def _confusion(axes: Axes, result: Result) -> None:
    counts = np.array([list(row.values()) for row in result.scores.confusion.values()])
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), color=colour, ha="center", va="center")
    axes.set_xticks(range(len(ANSWERS)), ANSWERS, rotation=40, ha="right")
    axes.set_yticks(range(len(counts)), list(result.scores.confusion))
    axes.set(title=f"{result.name}: confusion matrix", xlabel="diagnosis", ylabel="actual state")


def _curves(axes: Axes, result: Result) -> None:
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":", label="chance")
    for defect, own in result.scores.defects.items():
        if area := own.auroc:
            scores, has = map(np.array, defect_scores(result.verdicts, defect))
            levels = np.append(np.inf, np.unique(scores)[::-1])
            sides = [np.sort(scores[side]) for side in (~has, has)]
            false, true = (1 - side.searchsorted(levels) / side.size for side in sides)
            label = f"{defect}: AUROC {area.value:.2f} ({area.low:.2f}-{area.high:.2f})"
            axes.plot(false, true, color=COLOURS[defect], label=label)
    axes.set(title="ROC curves", xlabel="false positive rate", ylabel="recall")
    axes.legend(loc="lower right")


def _ranking(axes: Axes, study: Study) -> None:
    for place, result in enumerate(study.results):
        accuracy = result.scores.accuracy
        axes.plot([accuracy.low, accuracy.high], [place, place], color=INK, alpha=0.4)
        axes.plot(accuracy.value, place, "o", color=INK)
    for baseline, style in zip(study.baselines, ("--", ":"), strict=True):
        axes.axvline(baseline.accuracy, color="grey", linestyle=style, label=baseline.name)
    axes.set_yticks(range(len(study.results)), [result.name for result in study.results])
    axes.set(xlim=(0, 1.01), ylim=(len(study.results) - 0.5, -0.5))
    axes.set(title="Ranking", xlabel="share named exactly, with its 95 % interval")
    axes.legend(loc="lower right")


def plot_study(study: Study, path: Path) -> None:
    """The best result's confusion matrix and ROC curves, under the ranking if there is one."""
    ranked = len(study.results) > 1
    heights = [1.5 + 0.25 * len(study.results)] * ranked + [5.5]
    figure = Figure(figsize=(13, sum(heights)), layout="constrained")
    panels = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    if ranked:
        _ranking(panels[0].subplots(), study)
    left, right = panels[-1].subplots(1, 2)
    _confusion(left, study.results[0])
    _curves(right, study.results[0])
    save(figure, path)
