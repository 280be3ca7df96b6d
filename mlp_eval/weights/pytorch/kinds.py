"""The table of torch.nn's layers that are understood."""

from collections.abc import Mapping
from typing import Any, NamedTuple

NEEDED: Any = object()  # in place of a default
SOFTMAXES = {"Softmax": "softmax", "LogSoftmax": "log-softmax"}
BATCH_NORMS = ("BatchNorm1d", "LazyBatchNorm1d", "SyncBatchNorm")
DROPOUTS = ("Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "AlphaDropout", "FeatureAlphaDropout")


class Kind(NamedTuple):
    """A class of layer."""

    function: str  # what its forward() calls in evaluation mode
    defaults: Mapping[str, Any] = {}  # the constructor's parameters, in order
    idle: tuple[str, ...] = ()  # the attributes that are not passed to the function
    tensors: tuple[str, ...] = ()


def _activation(function: str, **defaults: Any) -> Kind:
    return Kind(function, {**defaults, "inplace": False})


PLACE = {"device": None, "dtype": None}
AFFINE = ("weight", "bias")
STATISTICS = ("running_mean", "running_var")
SIZES = {"in_features": NEEDED, "out_features": NEEDED}
BATCH_NORM = {"eps": 1e-5, "momentum": 0.1, "affine": True, "track_running_stats": True}
OF_BATCH_NORM = (
    *("num_features", "momentum", "affine", "track_running_stats", "num_batches_tracked"),
    *("process_group", "ddp_gpu_size"),
)
BATCH_NORM_DEFAULTS = {
    "BatchNorm1d": {"num_features": NEEDED, **BATCH_NORM},
    "LazyBatchNorm1d": BATCH_NORM,
    "SyncBatchNorm": {"num_features": NEEDED, **BATCH_NORM, "process_group": None},
}
ROW_NORM = {"normalized_shape": NEEDED, "eps": 1e-5, "elementwise_affine": True}
LAYERS = {
    "Linear": Kind("linear", {**SIZES, "bias": True, **PLACE}, tuple(SIZES), AFFINE),
    "LazyLinear": Kind("linear", {"out_features": NEEDED, "bias": True, **PLACE}, tuple(SIZES), AFFINE),
    **{
        kind: Kind("batch_norm", {**defaults, **PLACE, "bias": True}, OF_BATCH_NORM, AFFINE + STATISTICS)
        for kind, defaults in BATCH_NORM_DEFAULTS.items()
    },
    "LayerNorm": Kind("layer_norm", {**ROW_NORM, "bias": True, **PLACE}, ("elementwise_affine",), AFFINE),
    "RMSNorm": Kind("rms_norm", {**ROW_NORM, "eps": None, **PLACE}, ("elementwise_affine",), ("weight",)),
    "PReLU": Kind(
        "prelu", {"num_parameters": 1, "init": 0.25, **PLACE}, ("num_parameters", "init"), ("weight",)
    ),
    **{
        kind: _activation(kind.lower())
        for kind in ("ReLU", "SELU", "SiLU", "Mish", "Hardsigmoid", "Hardswish")
    },
    **{kind: Kind(kind.lower()) for kind in ("Sigmoid", "Tanh", "Softsign", "LogSigmoid", "Tanhshrink")},
    "ReLU6": _activation("hardtanh"),
    "Hardtanh": _activation("hardtanh", min_val=-1.0, max_val=1.0),
    "LeakyReLU": _activation("leaky_relu", negative_slope=0.01),
    "RReLU": _activation("rrelu", lower=1 / 8, upper=1 / 3),
    "ELU": _activation("elu", alpha=1.0),
    "CELU": _activation("celu", alpha=1.0),
    "Hardshrink": Kind("hardshrink", {"lambd": 0.5}),
    "Threshold": _activation("threshold", threshold=NEEDED, value=NEEDED),
    "GELU": Kind("gelu", {"approximate": "none"}),
    "Softplus": Kind("softplus", {"beta": 1.0, "threshold": 20.0}),
    "Softshrink": Kind("softshrink", {"lambd": 0.5}),
    "GLU": Kind("glu", {"dim": -1}),
    "Softmax": Kind("softmax", {"dim": None}),
    "Softmin": Kind("softmin", {"dim": None}),
    "LogSoftmax": Kind("log_softmax", {"dim": None}),
    "Flatten": Kind("flatten", {"start_dim": 1, "end_dim": -1}),
    "Unflatten": Kind("unflatten", {"dim": NEEDED, "unflattened_size": NEEDED}),
    "Identity": Kind("alias"),
    **dict.fromkeys(DROPOUTS, Kind("alias", {"p": 0.5, "inplace": False}, ("p", "inplace"))),
}
# What a constructor sets besides its parameters.
FIXED: dict[str, dict[str, Any]] = {"ReLU6": {"min_val": 0.0, "max_val": 6.0}}
