"""How good is this saved multi-layer perceptron on this labelled data?"""

from importlib import import_module

TYPE_CHECKING = False  # not from typing, so that the command line is set up before anything slow is imported
if TYPE_CHECKING:
    from mlp_eval.data.dataset import Dataset, load_data
    from mlp_eval.errors import DownloadError, FileError, MissingFacts, MlpEvalError, UsageError
    from mlp_eval.jobs.comparison import compare
    from mlp_eval.jobs.differences import ClassificationComparison, Comparison, RegressionComparison
    from mlp_eval.jobs.evaluation import evaluate
    from mlp_eval.jobs.prediction import ClassPredictions, Predictions, RegressionPredictions, predict
    from mlp_eval.loading.single import load_model
    from mlp_eval.model import Model
    from mlp_eval.report.html import save_report
    from mlp_eval.report.predictions import predictions_csv
    from mlp_eval.store.cache import Cache
    from mlp_eval.tasks.classification import ClassificationResult
    from mlp_eval.tasks.regression_tally import RegressionResult
    from mlp_eval.tasks.result import Result
    from mlp_eval.weights.write import save_model

__version__ = "0.1.0"
__all__ = [
    "Cache",
    "ClassPredictions",
    "ClassificationComparison",
    "ClassificationResult",
    "Comparison",
    "Dataset",
    "DownloadError",
    "FileError",
    "MissingFacts",
    "MlpEvalError",
    "Model",
    "Predictions",
    "RegressionComparison",
    "RegressionPredictions",
    "RegressionResult",
    "Result",
    "UsageError",
    "compare",
    "evaluate",
    "load_data",
    "load_model",
    "predict",
    "predictions_csv",
    "save_model",
    "save_report",
]

# Imported on first use, so that `mlp-eval --help` does not wait for NumPy.
_HOMES = {
    **dict.fromkeys(("DownloadError", "FileError", "MissingFacts", "MlpEvalError", "UsageError"), "errors"),
    **dict.fromkeys(("Comparison", "ClassificationComparison", "RegressionComparison"), "jobs.differences"),
    "compare": "jobs.comparison",
    "Dataset": "data.dataset",
    "load_data": "data.dataset",
    "evaluate": "jobs.evaluation",
    "Model": "model",
    **dict.fromkeys(("Predictions", "ClassPredictions", "RegressionPredictions"), "jobs.prediction"),
    "predict": "jobs.prediction",
    "save_report": "report.html",
    "predictions_csv": "report.predictions",
    "Result": "tasks.result",
    "ClassificationResult": "tasks.classification",
    "RegressionResult": "tasks.regression_tally",
    "load_model": "loading.single",
    "Cache": "store.cache",
    "save_model": "weights.write",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
