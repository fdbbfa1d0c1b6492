"""The report's charts, as Plotly documents. Nothing is computed here but their layout."""

from typing import Any

from calibrant.evaluation.findings import Comparison, Findings
from calibrant.evaluation.scores import is_rare, reliability
from calibrant.evaluation.selection import OBJECTIVES, Result

Figure = dict[str, Any]

GREY, BLUE, TEAL, ORANGE = "#7d8796", "#2563d9", "#0d9488", "#c9640a"
_GRID = "rgba(125, 135, 150, 0.2)"


def figure(traces: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any]) -> Figure:
    """`x` and `y` are axes, each with a plain `title`."""
    axes = {
        name: {"gridcolor": _GRID, "zeroline": False, "automargin": True}
        | ({"dtick": 1, "exponentformat": "none"} if axis.get("type") == "log" else {})
        | axis
        | {"title": {"text": axis["title"], "standoff": 10}}
        for name, axis in (("xaxis", x), ("yaxis", y))
    }
    layout = {
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#475163"},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "margin": {"l": 60, "r": 20, "t": 30, "b": 50},
        "hoverlabel": {"namelength": -1},
    }
    return {"data": traces, "layout": layout | axes}


def line(name: str, x: Any, y: Any, color: str, mode: str = "lines", dash: str = "") -> Figure:
    style = {"color": color, "width": 2.2, "dash": dash or "solid"}
    return {"name": name, "x": list(x), "y": list(y), "mode": mode, "line": style}


def report_figures(findings: Findings) -> dict[str, Figure]:
    comparison = findings.comparison
    if comparison is None:
        return {}
    shown = _colors(findings)
    return {
        "reliability": _reliability(comparison, dict(list(shown.items())[:2])),
        "learning": _learning(comparison, shown),
        "size": _cost(findings, "state_bytes", "Size in bytes"),
        "update": _cost(findings, "update_ms", "p95 update time in ms"),
        "predict": _cost(findings, "predict_ms", "p95 predict time in ms"),
    }


def _colors(findings: Findings) -> dict[Result, str]:
    """Raw comes first, and then the candidate that stands for "after"."""
    raw, *others = findings.highlights()
    servable = iter((BLUE, TEAL))
    return {raw: GREY} | {each: next(servable) if each.parameters else ORANGE for each in others}


def _reliability(comparison: Comparison, shown: dict[Result, str]) -> Figure:
    trial = comparison.final
    traces: list[Figure] = []
    for result, color in shown.items():
        bins = reliability(comparison.finish(result), trial.scored.outcomes, trial.weights)
        hover = "said %{x:.3~p}, happened %{y:.3~p}, in %{customdata:,} rows"
        trace = line(result.name, bins["forecast"], bins["frequency"], color, "lines+markers")
        traces.append(trace | {"customdata": bins["n_rows"], "hovertemplate": hover})
    values = [value for trace in traces for value in trace["x"] + trace["y"]]
    axis: dict[str, Any] = {"tickformat": "~%"}
    ends = [0, min(1.05 * max(values), 1)]
    # On a linear axis, the points of a rare event would huddle in one corner.
    if is_rare(trial.scored.outcomes) and 0 < min(values) < 0.5:
        axis, ends = axis | {"type": "log", "dtick": "D2"}, [min(values), max(values)]
    diagonal = line("", ends, ends, "#b6bdc9", dash="dot") | {
        "showlegend": False,
        "hoverinfo": "skip",
    }
    return figure([diagonal, *traces], axis | {"title": "Forecast"}, axis | {"title": "Happened"})


def _learning(comparison: Comparison, shown: dict[Result, str]) -> Figure:
    """Raw is subtracted, since the swings that all candidates share would hide their gaps."""
    curves = {result: result.final.learning_curve for result in shown if result.final}
    raw = next(iter(curves.values()))
    rows = comparison.final.curve_rows
    traces = [
        line(result.name, rows, [a - b for a, b in zip(curve, raw, strict=True)], shown[result])
        for result, curve in curves.items()
    ]
    y = {"title": "Brier score so far, less raw's", "exponentformat": "none"}
    return figure(traces, {"title": "Row, in time order"}, y)


def _cost(findings: Findings, cost: str, title: str) -> Figure:
    objective, frontier = findings.criteria.objective, findings.pareto_frontier()
    traces = []
    for name, color, servable in (("Calibrant", BLUE, True), ("References", ORANGE, False)):
        group = [r for r in findings.candidates[1:] if bool(r.parameters) == servable]
        traces.append(
            {
                "name": name,
                "mode": "markers",
                "x": [getattr(result.validation, cost) for result in group],
                "y": [getattr(result.validation, objective) for result in group],
                "text": [result.name for result in group],
                "hovertemplate": "%{text}<br>%{y:.5f} at %{x:,.3~r}<extra></extra>",
                "marker": {
                    "color": color,
                    "size": [10 if result in frontier else 6 for result in group],
                    "opacity": [0.95 if result in frontier else 0.4 for result in group],
                },
            }
        )
    y = {"title": f"Validation {OBJECTIVES[objective]}", "exponentformat": "none"}
    chart = figure(traces, {"title": title, "type": "log"}, y)
    raw = getattr(findings["raw"].validation, objective)
    rules = [("raw", {"xref": "paper", "x0": 0, "x1": 1, "y0": raw, "y1": raw}, "dot")]
    if budget := findings.criteria.budgets.get(cost):
        rules.append(
            ("budget", {"yref": "paper", "y0": 0, "y1": 1, "x0": budget, "x1": budget}, "dash")
        )
    chart["layout"]["shapes"] = [
        {"type": "line", "name": name, "showlegend": True, "line": {"color": GREY, "dash": dash}}
        | place
        for name, place, dash in rules
    ]
    return chart
