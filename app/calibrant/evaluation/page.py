"""The report as one HTML page, with its script and data inside."""

import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from calibrant.evaluation.figures import report_figures
from calibrant.evaluation.findings import Findings
from calibrant.evaluation.selection import OBJECTIVES
from calibrant.evaluation.verdict import cadence, proper_score


def render_page(findings: Findings, document: dict[str, Any]) -> str:
    # Escaping keeps a user's file and column names as text. None of them goes into a chart.
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    servable, figures = findings.best_servable, report_figures(findings)
    return template.render(
        **document,
        body=servable and json.dumps(servable.parameters),
        cadence=cadence(findings),
        highlights=[findings.describe(result) for result in findings.highlights()],
        objective=OBJECTIVES[findings.criteria.objective],
        score=proper_score(findings),
        labels=OBJECTIVES,
        figures=figures,
        plotly=get_plotlyjs() if figures else "",
    )
