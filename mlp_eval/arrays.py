"""The types of a NumPy array of any shape and element type, and of its rows' numbers."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
Rows = range | Array  # the number that each row has in its source, from 0
