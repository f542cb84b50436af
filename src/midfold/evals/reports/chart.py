"""Score against N for each strategy, as an SVG that reads on light and dark pages alike."""

import itertools
import math
from collections.abc import Iterator

from midfold.evals.outcomes import percent
from midfold.evals.reports.markup import Markup, tag
from midfold.evals.reports.scores import Results, Scores

WIDTH, HEIGHT = 800, 400
LEFT, RIGHT, TOP, BOTTOM = 52, 630, 66, 346
INSET = 40  # From the ends of the axis to the first and last N.
DODGE = 6  # Sets strategies apart at one N, so that equal scores hide nothing.
LABEL_HEIGHT = 18
LABEL_LENGTH = 16

# Mid tones, since an image cannot know the colour of the page behind it.
INK = "#737d89"
MIDFOLD_COLOUR = "#2f81f7"
COLOURS = ("#cf5560", "#b87d0a", "#1f9d78", "#a371f7", "#d45fae", "#1b98ab", "#7f9422")
DASHES = ("2 4", "7 4", "10 4 2 4")  # For readers who cannot tell the colours apart.


def draw_chart(results: Results) -> Markup:
    return tag(
        "svg",
        tag("title", f"Score against turns loaded. {results.mode}"),
        tag("text", results.mode, x=0, y=18, font_size=15, font_weight=600),
        tag("text", f"{results.setting} Bars are 95% intervals.", x=0, y=39),
        _axes(results.sweep),
        _curves(results),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {WIDTH} {HEIGHT}",
        width=WIDTH,
        height=HEIGHT,
        role="img",
        fill=INK,
        font_family="system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif",
        font_size=13,
    )


def _axes(sweep: list[int]) -> Iterator[Markup]:
    for score in range(0, 101, 25):
        y = _y(score)
        yield tag("line", x1=LEFT, x2=RIGHT, y1=y, y2=y, stroke=INK, stroke_opacity=0.3)
        yield tag("text", f"{score}%", x=LEFT - 8, y=y + 4, text_anchor="end")
    for turns in sweep:
        yield tag("text", f"{turns:,}", x=_x(turns, sweep), y=BOTTOM + 22, text_anchor="middle")
    middle = (LEFT + RIGHT) / 2
    yield tag("text", "turns before the probe (N)", x=middle, y=BOTTOM + 44, text_anchor="middle")


def _curves(results: Results) -> Iterator[Markup]:
    sweep, heights = results.sweep, _label_heights(results)
    styles = zip(itertools.cycle(COLOURS), itertools.cycle(DASHES))
    for index, scores in enumerate(results.scores):
        colour, dash = (MIDFOLD_COLOUR, "none") if scores.strategy == "midfold" else next(styles)
        shift = DODGE * (index - (len(results.scores) - 1) / 2)
        marks = _marks(scores, [_x(turns, sweep) + shift for turns in sweep], colour, dash)
        yield tag("g", marks, _label(scores, heights[scores.strategy], colour, dash), fill=colour)


def _marks(scores: Scores, xs: list[float], colour: str, dash: str) -> Iterator[Markup]:
    points = list(zip(xs, scores.by_turn.values(), strict=True))
    path = " ".join(f"{x:.1f},{_y(tally.score):.1f}" for x, tally in points)
    yield _stroke(path, colour, dash)
    for x, tally in points:
        low, high = map(_y, tally.interval)
        yield tag("line", x1=x, x2=x, y1=low, y2=high, stroke=colour, stroke_opacity=0.6)
        hint = tag("title", f"{scores.strategy}: {tally.passed} of {tally.probes}")
        yield tag("circle", hint, cx=x, cy=_y(tally.score), r=3.5)


def _label(scores: Scores, y: float, colour: str, dash: str) -> Iterator[Markup]:
    name = scores.strategy
    if len(name) > LABEL_LENGTH:
        name = "…" + name[1 - LABEL_LENGTH :]
    yield _stroke(f"{RIGHT + 6},{y:.1f} {RIGHT + 26},{y:.1f}", colour, dash)
    yield tag("text", f"{name} {percent(_last(scores))}", x=RIGHT + 32, y=y + 4, font_weight=600)


def _stroke(points: str, colour: str, dash: str) -> Markup:
    return tag(
        "polyline",
        points=points,
        fill="none",
        stroke=colour,
        stroke_width=3 if dash == "none" else 2,
        stroke_dasharray=dash,
    )


def _label_heights(results: Results) -> dict[str, float]:
    """Level with the end of each curve, and moved apart where they would overlap."""
    ranked = sorted(results.scores, key=_last, reverse=True)
    heights, previous = {}, -math.inf
    for rank, scores in enumerate(ranked, 1):
        lowest = BOTTOM - LABEL_HEIGHT * (len(ranked) - rank)
        previous = min(max(_y(_last(scores)), previous + LABEL_HEIGHT), lowest)
        heights[scores.strategy] = previous
    return heights


def _last(scores: Scores) -> float:
    return list(scores.by_turn.values())[-1].score


def _x(turns: int, sweep: list[int]) -> float:
    along = math.log(turns / sweep[0], sweep[-1] / sweep[0]) if len(sweep) > 1 else 0.5
    return LEFT + INSET + along * (RIGHT - LEFT - 2 * INSET)


def _y(score: float) -> float:
    return BOTTOM - score / 100 * (BOTTOM - TOP)
