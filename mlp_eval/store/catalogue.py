"""The public files that can be downloaded. A file's identity is the digest of its uncompressed content."""

from typing import NamedTuple

from mlp_eval.errors import UsageError


class Entry(NamedTuple):
    folder: str  # in the cache: MNIST and Fashion-MNIST use the same file names
    name: str
    size: int
    sha256: str
    mirrors: tuple[str, ...]
    suffix: str = ".gz"  # of the name that it is served under


_GITHUB = "https://raw.githubusercontent.com/"
_MIRRORS = {
    "mnist": (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        _GITHUB + "fgnt/mnist/master/",
    ),
    "fashion-mnist": (
        "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
        _GITHUB + "zalandoresearch/fashion-mnist/master/data/fashion/",
    ),
}
_FILES = (
    ("t10k-images-idx3-ubyte", 7840016),
    ("t10k-labels-idx1-ubyte", 10008),
    ("train-images-idx3-ubyte", 47040016),
    ("train-labels-idx1-ubyte", 60008),
)
_DIGESTS = {
    "mnist": (
        "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
        "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
        "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
        "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    ),
    "fashion-mnist": (
        "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
        "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    ),
}

DATASETS = tuple(_MIRRORS)
CLASS_NAMES = {
    "fashion-mnist": (
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
        "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
    )
}  # fmt: skip
BOOK_WEIGHTS = Entry(
    "book",
    "sample_weight.pkl",
    181853,
    "b7f55a27988ba34c3777b0f1bbd464817c8a4db855723e6ff26f703501917a13",
    tuple(
        f"{_GITHUB}oreilly-japan/deep-learning-from-scratch/{revision}/ch03/"
        for revision in ("07b11618cdb5d5f78ad45464de0730efc07b0a4a", "master")
    ),
    suffix="",
)


def dataset_entries(dataset: str, split: str) -> list[Entry]:
    """Images, then labels, of `test`, `train` or `all`."""
    if split == "validation":
        raise UsageError(f"{dataset} has no validation split, only train and test.")
    entries = [
        Entry(dataset, name, size, digest, _MIRRORS[dataset])
        for (name, size), digest in zip(_FILES, _DIGESTS[dataset], strict=True)
    ]
    return {"test": entries[:2], "train": entries[2:], "all": entries}[split]
