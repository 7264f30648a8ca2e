"""An evaluation as one HTML page that needs no other file."""

import jinja2

from . import Evaluation
from .metrics import FIGURES, RECALL_LEVELS


def render_report(evaluation: Evaluation) -> str:
    """Tables, precision-recall curves and per-class bars, best method first."""
    loader = jinja2.PackageLoader("datasette_cbir")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("cbir/report.html")
    methods = sorted(evaluation.methods.items(), key=lambda item: -item[1].overall.as_dict()["map"])
    return template.render(
        evaluation=evaluation, methods=methods, figures=FIGURES, recall_levels=RECALL_LEVELS
    )
