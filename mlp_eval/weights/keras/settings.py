"""The classes of layer that are understood, and the settings of each, from Keras 1 to Keras 3."""

from typing import Any

from mlp_eval.weights.tensors import refuse

MODELS = {"Sequential", "Functional", "Model"}
BATCH_NORMS = {"BatchNormalization", "BatchNormalizationV1", "SyncBatchNormalization"}
NOISES = {"Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise"}
NOISES |= {"SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D"}
AUGMENTATIONS = {
    *("AugMix", "CutMix", "MixUp", "Mosaic", "RandAugment", "Solarization", "RandomBrightness"),
    *("RandomColorDegeneration", "RandomColorJitter", "RandomContrast", "RandomElasticTransform"),
    *("RandomErasing", "RandomFlip", "RandomGaussianBlur", "RandomGrayscale", "RandomHeight", "RandomHue"),
    *("RandomInvert", "RandomPerspective", "RandomPosterization", "RandomRotation", "RandomSaturation"),
    *("RandomSharpness", "RandomShear", "RandomTranslation", "RandomWidth", "RandomZoom"),
}
# These do nothing outside training.
IDLE = {"InputLayer", "Identity", "Cast", "ActivityRegularization", *NOISES, *AUGMENTATIONS}
# These do nothing to an image that has their size already.
RESIZERS = {"Resizing", "CenterCrop", "RandomCrop"}

ACTIVATION_SETTINGS = {
    "Activation": "activation",
    "ReLU": "negative_slope max_value threshold",
    "LeakyReLU": "negative_slope alpha",
    "PReLU": "shared_axes",
    "ThresholdedReLU": "theta",
    "ELU": "alpha",
    "Softmax": "axis",
}
# Keras 3 saves a function that is called on a tensor like a layer. Keras 2's are given these names too.
UNARY_FUNCTIONS = {
    **dict.fromkeys(("Relu", "Relu6", "Sigmoid", "Tanh", "Selu", "Silu", "Softplus", "Softsign", "Mish"), ""),
    **dict.fromkeys(("HardSigmoid", "HardSilu", "HardTanh", "LogSigmoid", "TanhShrink", "SparseSigmoid"), ""),
    **dict.fromkeys(("Exp", "Log", "Log1p", "Sqrt", "Square", "Abs", "Absolute", "Negative"), ""),
    **dict.fromkeys(("Sin", "Cos", "Erf"), ""),
    "Gelu": "approximate",
    "LeakyRelu": "negative_slope",
    "Elu": "alpha",
    "Celu": "alpha",
    "SoftShrink": "threshold",
    "HardShrink": "threshold",
    "Squareplus": "b",
    "LogSoftmax": "axis",
    "Clip": "x_min x_max",
}
# The operation that each applies from left to right. Some are both a layer and a function.
ARITHMETIC = {
    **{
        kind: kind.lower()
        for kind in ("Add", "Subtract", "Multiply", "Divide", "Maximum", "Minimum", "Power")
    },
    "TrueDivide": "divide",
    "Average": "add",
}
REARRANGEMENTS = {
    "Flatten": "data_format",
    "Reshape": "target_shape newshape",
    "Squeeze": "axis",
    "ExpandDims": "axis",
    "GetItem": "",
    "Take": "axis batch_dims",
    "Split": "axis indices_or_sections sizes",
}
ROW_NORMS = {
    "LayerNormalization": "axis epsilon center scale rms_scaling",
    "RMSNormalization": "axis epsilon",
    "UnitNormalization": "axis",
}
TENSORFLOW_FUNCTIONS = {
    "TFOpLambda": "function",
    "SlicingOpLambda": "function",
    "TensorFlowOpLayer": "node_def constants",
}
SETTINGS = {
    **dict.fromkeys(MODELS, "layers input_layers output_layers build_input_shape"),
    "InputLayer": "batch_shape sparse ragged optional",
    "Dense": "units activation use_bias lora_rank lora_alpha quantization_config "
    "output_dim input_dim bias init",
    **dict.fromkeys(
        BATCH_NORMS,
        "axis epsilon center scale momentum synchronized fused virtual_batch_size "
        "renorm renorm_clipping renorm_momentum mode",
    ),
    "Normalization": "axis mean variance invert",
    "Rescaling": "scale offset",
    **ACTIVATION_SETTINGS,
    **UNARY_FUNCTIONS,
    **REARRANGEMENTS,
    **ROW_NORMS,
    **TENSORFLOW_FUNCTIONS,
    **dict.fromkeys(ARITHMETIC, ""),
    "Concatenate": "axis",
    **dict.fromkeys(("Mean", "Sum", "Argmax"), "axis keepdims"),
    "Max": "axis keepdims initial",
    "Identity": "",
    "Cast": "",
    "ActivityRegularization": "l1 l2",
    **dict.fromkeys(NOISES, "rate p stddev sigma noise_shape seed rng_type data_format"),
    **dict.fromkeys(
        AUGMENTATIONS,
        "factor seed rng_type data_format value_range bounding_box_format interpolation fill_mode fill_value "
        "mode scale alpha sigma offset kernel_size num_ops all_ops num_chains chain_depth height_factor "
        "width_factor x_factor y_factor brightness_factor contrast_factor hue_factor saturation_factor "
        "addition_factor threshold_factor",
    ),
    **dict.fromkeys(
        RESIZERS,
        "height width data_format bounding_box_format seed rng_type interpolation antialias "
        "crop_to_aspect_ratio pad_to_aspect_ratio fill_mode fill_value",
    ),
}
ONLY_FUNCTIONS = {*UNARY_FUNCTIONS, *REARRANGEMENTS, "Divide", "TrueDivide", "Power"} - {"Flatten", "Reshape"}
ONLY_FUNCTIONS |= {"Mean", "Sum", "Max", "Argmax", "Cast"}
COMMON_SETTINGS = ("name", "trainable", "dtype", "input_dtype", "batch_input_shape", "autocast", "dynamic")
TRAINING_SUFFIXES = ("_initializer", "_regularizer", "_constraint")
# Settings that are understood with these values alone.
ONLY: dict[tuple[str, str], tuple[Any, ...]] = {
    ("InputLayer", "ragged"): (False, None),
    ("Dense", "quantization_config"): (None,),
    ("BatchNormalization", "mode"): (0,),
    ("Max", "initial"): (None,),
    ("Take", "batch_dims"): (0,),
    ("Resizing", "interpolation"): ("bilinear", "nearest"),
}
FULL_PRECISIONS = ("float32", "float64")
FLOATS = (*FULL_PRECISIONS, "float16", "bfloat16", "mixed_float16", "mixed_bfloat16")
WHOLE_NUMBERS = ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))


def expect_understood(title: str, kind: str, settings: dict[str, Any]) -> None:
    if kind not in SETTINGS:
        refuse(title)
    # An input's type is that of the training data. In any other layer, whole numbers would mean rounding.
    if precision(settings) not in (FLOATS + WHOLE_NUMBERS if kind == "InputLayer" else FLOATS):
        refuse(title, f"computes in {precision(settings)}, not in plain floats (is it quantised?)")
    known = {*COMMON_SETTINGS, *SETTINGS[kind].split()}
    for name, value in settings.items():
        is_known = name in known or name.endswith(TRAINING_SUFFIXES)
        if not is_known or value not in ONLY.get((kind, name), (value,)):
            refuse(title, f"has the setting {name}={value!s:.40}, which is not understood")


def precision(settings: dict[str, Any]) -> str:
    """The name of a layer's dtype policy. A quantised policy has a mode in place of a name."""
    policy = settings.get("dtype") or "float32"
    if isinstance(policy, dict):
        return str(policy["config"].get("mode") or policy["config"].get("name") or policy["class_name"])
    return str(policy)
