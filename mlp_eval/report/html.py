"""One self-contained page for a result or a comparison."""

import os
from typing import Any

from mlp_eval import __version__
from mlp_eval.files.faults import extra
from mlp_eval.files.outputs import open_report
from mlp_eval.jobs.differences import ClassificationComparison, Comparison
from mlp_eval.report import (
    amounts,
    class_page,
    comparison_outline,
    outline,
    regression_outline,
    regression_page,
)
from mlp_eval.tasks.classification import ClassificationResult
from mlp_eval.tasks.regression_tally import RegressionResult
from mlp_eval.tasks.result import Result

with extra("report", "Writing an HTML report"):
    import jinja2
    import PIL  # noqa: F401


def save_report(result: Result | Comparison, path: str | os.PathLike[str]) -> None:
    """A result shows its samples and curves if it comes from `evaluate(..., exhibits=True)`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(os.path.join(os.path.dirname(__file__), "templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        outline=outline,
        regression_outline=regression_outline,
        comparison_outline=comparison_outline,
        amounts=amounts,
        version=__version__,
        basename=os.path.basename,
    )
    environment.filters["points"] = comparison_outline.points
    template, contents = _page(result)
    page = environment.get_template(template).render(contents)
    with open_report(os.fspath(path)) as file:
        file.write(page.encode(errors="backslashreplace"))


def _page(result: Result | Comparison) -> tuple[str, dict[str, Any]]:
    if isinstance(result, ClassificationResult):
        return "classification.html", class_page.contents(result)
    if isinstance(result, RegressionResult):
        return "regression.html", regression_page.contents(result)
    if isinstance(result, ClassificationComparison):
        return "class_comparison.html", {"comparison": result}
    return "regression_comparison.html", {"comparison": result}
