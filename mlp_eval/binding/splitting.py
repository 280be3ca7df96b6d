"""Picks the rows that scikit-learn's `train_test_split` puts in the test set."""

import math
import re

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.binding.plan import RunOptions
from mlp_eval.binding.selecting import settled_selection
from mlp_eval.binding.task_choice import choose_task
from mlp_eval.data.opened import OpenData
from mlp_eval.data.parts import block_rows, joined
from mlp_eval.errors import MissingFacts, Question, UsageError
from mlp_eval.files.faults import reading
from mlp_eval.model import Model


def split(model: Model, data: OpenData, run: RunOptions) -> tuple[OpenData, OpenData]:
    """The rows to score, and the training rows. The model serves to find the labels."""
    options, whole = data.options, data.only(None)
    assert options.test_size and options.seed is not None
    run = run._replace(labelled=run.labelled or options.stratify)
    selection, rows = settled_selection(model, whole, run), block_rows(model.input_width)
    # Labels are quicker to read than features, but a file of their own may have other rows.
    requests = selection.requests if whole.labels else selection.requests[-1:]
    count, strata = whole.count(selection.features), None
    if selection.labels and options.stratify:
        task = choose_task(model, data, run)
        with reading(data.name):
            blocks = [(block.values[selection.labels], block.rows) for block in whole.blocks(requests, rows)]
            targets = np.concatenate([task.targets(*block) for block in blocks])
        (labels,) = joined([[cells] for cells, _ in blocks])
        strata = targets if targets.ndim > 1 else _in_authors_order(targets, labels, options.strata, model)
        count = len(strata)
    count = count or sum(len(block.rows) for block in whole.blocks(requests, rows))
    is_test = test_rows(count, options.test_size, options.seed, strata)
    wanted = "test" if data.source.split else options.split or "test"
    chosen = {"test": is_test, "train": ~is_test, "all": None}[wanted]
    scored = OpenData(data.name, data.source, data.labels, options, data.class_names, chosen)
    return scored, data.only(~is_test)


def _in_authors_order(classes: Array, labels: Array, stated: str | None, model: Model) -> Array:
    """scikit-learn shuffles the strata in sorted order, so the labels' form decides which rows it picks."""
    if stated == "one-hot" or (not stated and np.size(labels[0]) > 1):
        return -classes  # one-hot rows sort with the last class first
    if stated == "classes" or np.size(labels[0]) > 1:
        return classes
    present, firsts = np.unique(classes, return_index=True)
    names = [str(np.ravel(labels[row])[0]).strip() for row in firsts]
    keys = (
        np.array(names, float) if all(re.fullmatch(r"-?[\d.]+", name) for name in names) else np.array(names)
    )
    ranks = np.argsort(np.argsort(keys))
    if not stated and (ranks != range(len(ranks))).any():
        about = "whether the split was stratified before or after the labels were turned into class numbers"
        values = "labels, if before; classes, if after; or one-hot"
        raise MissingFacts(model.source, [Question("strata", about, values, "the two sort differently")])
    in_order: Array = ranks[np.searchsorted(present, classes)]
    return in_order


def test_rows(count: int, test_size: float, seed: int, strata: Array | None) -> Array:
    """For each row, whether it is a test row. NumPy has frozen RandomState's stream, so this cannot drift."""
    tests = math.ceil(test_size * count) if test_size < 1 else int(test_size)
    if tests >= count:
        raise UsageError(f"--test-size {test_size:g} leaves none of the {count} rows for training.")
    random, is_test = np.random.RandomState(seed), np.zeros(count, bool)
    if strata is None:
        is_test[random.permutation(count)[:tests]] = True
        return is_test
    _, groups, sizes = np.unique(
        strata, axis=0 if strata.ndim > 1 else None, return_inverse=True, return_counts=True
    )
    if sizes.min() < 2 or min(tests, count - tests) < len(sizes):
        raise UsageError(
            "--stratify needs 2 rows with each label, and room for each label in both parts. "
            f"There are {len(sizes)} labels, the rarest in {sizes.min()} rows."
        )
    trained = _shares(sizes, count - tests, random)
    members = np.split(np.argsort(groups.ravel(), kind="stable"), np.cumsum(sizes)[:-1])
    _shares(sizes - trained, tests, random)  # which is all that is left, but rounding may draw random numbers
    for rows, skipped in zip(members, trained, strict=True):
        is_test[rows[random.permutation(len(rows))[skipped:]]] = True
    return is_test


def _shares(sizes: Array, draws: int, random: np.random.RandomState) -> Array:
    """Each group's whole share of the draws. What is left goes by largest remainder, with ties at random."""
    exact = sizes / sizes.sum() * draws
    shares: Array = np.floor(exact).astype(int)
    remainders, left = exact - shares, int(draws - shares.sum())
    for remainder in np.unique(remainders)[::-1]:
        if not left:
            break
        (tied,) = np.nonzero(remainders == remainder)
        lucky = random.choice(tied, size=min(len(tied), left), replace=False)
        shares[lucky] += 1
        left -= len(lucky)
    return shares
