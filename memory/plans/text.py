"""A measurement in words, for a terminal."""

from collections import Counter
from collections.abc import Iterator

from memory.plans.curves import Point
from memory.plans.deviation import Lead
from memory.plans.measuring import Summary
from memory.plans.probe import Probe, Score

CAUSES = {"no_plan": "without a plan", "too_long": "too long", "unusable": "unusable"}


def describe(summary: Summary, probe: Probe | None, lead: Lead | None = None) -> str:
    return "\n".join([*_curves(summary), "", *_probe(summary, probe, lead)])


def _curves(summary: Summary) -> Iterator[str]:
    curves = summary.curves
    causes = Counter(CAUSES[entry.cause] for entry in summary.left_out)
    left_out = ", ".join(f"{count} {cause}" for cause, count in causes.items())
    yield f"Runs measured on {summary.device}: {summary.runs}. Left out: {left_out or 'none'}."
    yield ""
    titles = ("signal", "strict", "control", "beyond control")
    yield "step  runs" + "".join(f"{title:>18}" for title in titles)
    for row in curves.by_step():
        cells = "".join(f"{_point(point):>18}" for point in row)
        yield f"{row.signal.step:+4}{row.signal.runs:6}{cells}"
    yield ""
    if curves.baseline is None:
        yield "No run has a step before its plan, so the zero baseline could not be checked."
    else:
        yield f"Before the plan the signal is at most {curves.baseline:.2g}."
    if curves.decay:
        yield f"At step 1 it is {curves.decay:.1f} times what it is at step 2."
    yield f"It peaks at layer {curves.peak_layer} of {len(curves.by_layer[0])}."


def _probe(summary: Summary, probe: Probe | None, lead: Lead | None) -> Iterator[str]:
    if probe and (scores := summary.scores):
        yield f"Probe: {scores.rows} steps, {scores.tasks} tasks, threshold {probe.threshold:.3g}"
        for title, score in scores.titled():
            yield f"  {title:28}{_score(score)}"
        if lead and lead.mean_steps is not None:
            yield (
                f"It warned of {lead.warned} of {lead.deviations} deviations, with a mean lead of "
                f"{lead.mean_steps:.1f} steps, and fired in {lead.others_alarmed} of "
                f"{lead.others} other runs."
            )
    else:
        yield f"No probe. {summary.no_probe}"
    if transfer := summary.transfer:
        angle = "" if transfer.angle is None else f", {transfer.angle:.0f}° from one fitted here"
        yield f"The transferred probe, at layer {transfer.layer}: {_score(transfer.score)}{angle}"


def _point(point: Point | None) -> str:
    if point is None:
        return "–"
    return f"{point.mean:.4f}" + ("" if point.error is None else f" ± {point.error:.4f}")


def _score(score: Score) -> str:
    r2, auroc = ("–" if value is None else f"{value:.3f}" for value in (score.r2, score.auroc))
    return f"R² {r2:>6}  AUROC {auroc}"
