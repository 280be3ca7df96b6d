"""Translates scikit-learn's pickled estimators: networks, linear models, and the transformers before them."""

from mlp_eval.weights.scikit.pipelines import read
from mlp_eval.weights.scikit.targets import with_target_transformer
from mlp_eval.weights.scikit.transformers import is_transformer, transformer
from mlp_eval.weights.scikit.wrappers import added_attributes, steps_of

__all__ = ["added_attributes", "is_transformer", "read", "steps_of", "transformer", "with_target_transformer"]
