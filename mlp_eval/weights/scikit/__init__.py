"""Translates scikit-learn's pickled estimators: networks, linear models, and the transformers before them."""

from mlp_eval.weights.scikit.pipelines import read
from mlp_eval.weights.scikit.targets import with_target_transformer
from mlp_eval.weights.scikit.transformers import transformer
from mlp_eval.weights.scikit.wrappers import added_attributes, steps_of

__all__ = ["added_attributes", "read", "steps_of", "transformer", "with_target_transformer"]
