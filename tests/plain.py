"""The step that the training kernels share, in plain NumPy."""

import numpy as np


def move_together(inputs, centres, outputs, rows_and_steps, frozen_inputs, frozen_outputs=()):
    """Copies of the centres meet each output row in turn, with a step each. Then their changes are added back."""
    before = inputs[centres]
    moving = before.copy()
    for row, steps in rows_and_steps:
        old = outputs[row].copy()
        if row not in frozen_outputs:
            outputs[row] += steps @ moving
        moving += np.outer(steps, old)
    free = ~np.isin(centres, frozen_inputs)
    np.add.at(inputs, centres[free], (moving - before)[free])


def clip_if_wild(scores, rate, *parts):
    """After a score beyond 32, cut rows to a length of 2 / sqrt(rate). A part is (matrix, places, frozen places)."""
    if np.abs(scores).max(initial=0) > 32:
        for matrix, places, frozen in parts:
            free = np.setdiff1d(places, frozen).astype(int)
            matrix[free] /= np.maximum(1, np.linalg.norm(matrix[free], axis=1, keepdims=True) * rate**0.5 / 2)
