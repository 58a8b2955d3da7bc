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
