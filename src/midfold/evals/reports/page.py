"""The HTML report: one file, which loads nothing."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.resources import files

from midfold.evals.outcomes import Outcome, Tally, percent
from midfold.evals.reports.chart import draw_chart
from midfold.evals.reports.markup import Content, Markup, tag
from midfold.evals.reports.scores import DECAY_SCORE, DEPTHS, Results, Scores


def render_page(results: Results) -> str:
    style, script = _asset("page.css"), _asset("page.js")
    policy = f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}"
    head = [
        Markup('<meta charset="utf-8">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        tag("title", "Midfold long-session eval"),
        tag("style", style),
    ]
    body = tag("body", tag("main", _sections(results)), tag("script", script))
    return "<!doctype html>\n" + tag("html", tag("head", head), body, lang="en") + "\n"


def _sections(results: Results) -> Iterator[Content]:
    yield tag("h1", "Long-session eval")
    yield tag("figure", draw_chart(results)) if results.scores else ""
    yield [tag("p", note, class_="note") for note in results.notes]
    if results.replays:
        header, *rows = results.replay_rows()
        cells = ((name, [tag("td", figure) for figure in figures]) for name, *figures in rows)
        table = _table(map(str.capitalize, header), cells)
        yield _section("What each view keeps", results.replay_setting, table)
    if results.scores:
        yield from _probe_sections(results)


def _probe_sections(results: Results) -> Iterator[Content]:
    yield _section(
        "Strategies",
        f"A strategy decays at the first N where it scores under {DECAY_SCORE}%.",
        _summary(results),
    )
    for name, groups in results.groupings.items():
        rows = ((strategy, map(_shaded, by.values())) for strategy, by in groups)
        table = _table(["Strategy", *groups[0][1]], rows)
        yield _section(f"By {name}", "Probes passed, over every N.", table)
    yield _section(
        "By N and the fact's position",
        "Each row is a part of the history; the first is the oldest.",
        tag("div", map(_map, results.scores), class_="maps"),
    )
    yield _section(
        "Tokens and cache share",
        "Mean tokens in a request, and the share that repeats the start of the request before.",
        _costs(results),
    )
    yield _failures(results)


def _section(title: str, lead: str, *content: Content) -> Markup:
    return tag("section", tag("h2", title), tag("p", lead, class_="lead"), content)


def _table(header: Iterable[str], rows: Iterable[tuple[str, Iterable[Markup]]]) -> Markup:
    head = tag("thead", tag("tr", (tag("th", name) for name in header)))
    body = (tag("tr", tag("th", name, scope="row"), cells) for name, cells in rows)
    return tag("div", tag("table", head, tag("tbody", body)), class_="scroll")


def _shaded(tally: Tally | None) -> Markup:
    if tally is None:
        return tag("td", "–", class_="empty")
    shade = "good" if tally.score >= DECAY_SCORE else "fair" if tally.score >= 50 else "poor"
    low, high = map(percent, tally.interval)
    hint = f"{percent(tally.score)}, between {low} and {high}"
    return tag("td", f"{tally.passed}/{tally.probes}", class_=shade, title=hint)


def _summary(results: Results) -> Markup:
    def cells(scores: Scores) -> Iterator[Markup]:
        overall = scores.overall
        yield tag("td", tag("b", percent(overall.score)))
        yield tag("td", " to ".join(map(percent, overall.interval)))
        yield tag("td", percent(100 * overall.passed_without_recall / overall.probes))
        yield tag("td", f"N = {scores.decays_at:,}" if scores.decays_at else "–")
        yield from map(_shaded, scores.by_turn.values())

    header = ["Strategy", "Score", "95% interval", "Without recall", "Decays at"]
    header += [f"N = {turns:,}" for turns in results.sweep]
    return _table(header, ((scores.strategy, cells(scores)) for scores in results.scores))


def _map(scores: Scores) -> Markup:
    cells, sweep = scores.by_turn_and_depth, list(scores.by_turn)
    rows = [(depth, [_shaded(cells.get((turns, depth))) for turns in sweep]) for depth in DEPTHS]
    table = _table(["N", *(f"{turns:,}" for turns in sweep)], rows)
    return tag("div", tag("h3", scores.strategy), table)


def _costs(results: Results) -> Markup:
    def cell(tally: Tally) -> Markup:
        return tag("td", f"{tally.tokens:,}", tag("span", percent(tally.cache_share)))

    histories = results.scores[0].by_turn.values()
    whole = [tag("td", f"{tally.history_tokens:,}", tag("span")) for tally in histories]
    rows = [(scores.strategy, map(cell, scores.by_turn.values())) for scores in results.scores]
    header = ["Strategy", *(f"N = {turns:,}" for turns in results.sweep)]
    return _table(header, [*rows, ("(the history)", whole)])


def _failures(results: Results) -> Markup:
    # Views overlap heavily, so each message is written once and page.js copies it where needed.
    failures = [failure for scores in results.scores for failure in scores.failures]
    messages = dict.fromkeys(message for failure in failures for message in failure.view)
    numbers = {message: number for number, message in enumerate(messages)}
    pool = (tag("div", tag("b", role), tag("pre", text)) for role, text in messages)
    return _section(
        "Failures",
        "Open one to see the view that was sent and where the evidence went.",
        (_failures_of(scores, numbers) for scores in results.scores),
        tag("template", pool, id="messages"),
    )


def _failures_of(scores: Scores, numbers: dict[tuple[str, str], int]) -> Markup:
    counts = Counter(failure.verdict for failure in scores.failures)
    causes = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    title = [tag("b", scores.strategy), tag("span", causes or "none")]
    if not counts:
        return tag("p", title, class_="clean")
    return tag("details", tag("summary", title), (_failure(f, numbers) for f in scores.failures))


def _failure(failure: Outcome, numbers: dict[tuple[str, str], int]) -> Markup:
    probe = failure.probe
    facts = {
        "Conversation": f"{failure.conversation}, after message m{probe.loaded - 1}",
        "Expected": probe.expectation,
        "Answer": failure.answer,
        "Evidence": "\n".join(failure.evidence),
        "View": f"{failure.tokens:,} tokens, for a history of {failure.history_tokens:,}",
    }
    shown = " ".join(str(numbers[message]) for message in failure.view)
    return tag(
        "details",
        tag(
            "summary",
            tag("span", f"N = {probe.turns:,} · {probe.kind} · {failure.verdict}"),
            probe.question or probe.expectation,
        ),
        tag("dl", ([tag("dt", name), tag("dd", text)] for name, text in facts.items() if text)),
        tag("div", class_="view", data_messages=shown) if shown else "",
        class_="failure",
    )


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath(name).read_text(encoding="utf-8"))


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
