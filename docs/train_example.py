"""Trains the net behind `mlp-eval evaluate --example`, and saves the digits that it never saw.

Run from the project's folder: python docs/train_example.py
"""

import pickle
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import mlp_eval

EXAMPLE = Path(__file__).parent.parent / "mlp_eval" / "example"

digits = load_digits()
x_train, x_test, y_train, y_test = train_test_split(
    digits.images.astype(np.uint8),
    digits.target.astype(np.uint8),
    test_size=0.3,
    stratify=digits.target,
    random_state=0,
)
net = MLPClassifier([16], alpha=0.01, max_iter=2000, random_state=0)
net.fit(x_train.reshape(-1, 64).astype(np.float32) / 16, y_train)
print("held-out accuracy by scikit-learn:", net.score(x_test.reshape(-1, 64) / 16, y_test))

np.savez_compressed(EXAMPLE / "digits.npz", x_test=x_test, y_test=y_test)
with tempfile.TemporaryDirectory() as folder:
    saved = Path(folder, "net.pkl")
    saved.write_bytes(pickle.dumps(net))
    mlp_eval.save_model(mlp_eval.load_model(saved, scale="/16"), EXAMPLE / "net.json", force=True)
