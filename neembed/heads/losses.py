"""The losses of a network's outputs. Each has its sums, its slope at the outputs, and its statistics."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_softmax, softmax

from neembed.heads.learner import Sums


class OneLabel:
    """Cross-entropy of a softmax. A target is the number of a class."""

    def measure(self, outputs: np.ndarray, targets: np.ndarray) -> Sums:
        likelihoods = log_softmax(outputs, axis=1)[np.arange(len(targets)), targets]
        return {"loss": -likelihoods.sum(dtype=np.float64), "right": np.sum(self.decide(outputs) == targets)}

    def slope(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        slope = self.probabilities(outputs)
        slope[np.arange(len(targets)), targets] -= 1
        return slope

    def summary(self, sums: Sums) -> dict[str, float]:
        return {"accuracy": sums["right"] / sums["samples"]}

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs, axis=1)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)


class ManyLabels:
    """Cross-entropy of a sigmoid for each label. The targets are a sparse table of flags."""

    def measure(self, outputs: np.ndarray, targets: csr_array) -> Sums:
        flags = targets.toarray()
        loss = np.logaddexp(0, np.where(flags, -outputs, outputs)).sum(dtype=np.float64)
        return {"loss": loss, "right": ((outputs > 0) == flags).all(axis=1).sum()}

    def slope(self, outputs: np.ndarray, targets: csr_array) -> np.ndarray:
        return self.probabilities(outputs) - targets.toarray()

    def summary(self, sums: Sums) -> dict[str, float]:
        return {"accuracy": sums["right"] / sums["samples"]}

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return expit(outputs)

    def decide(self, outputs: np.ndarray) -> csr_array:
        return csr_array(outputs > 0)


@dataclass(frozen=True)
class SquaredError:
    """Half the squared error. The targets are standardised, with a column for each output."""

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "SquaredError":
        shifts = values - values[0]  # exactly zero for a constant, whose own mean may be rounded
        return cls(values[0] + shifts.mean(axis=0), shifts.std(axis=0))

    def standardised(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / np.where(self.spread > 0, self.spread, 1)).astype(np.float32)

    def measure(self, outputs: np.ndarray, targets: np.ndarray) -> Sums:
        targets = targets.astype(np.float64)
        errors = np.square(outputs - targets).sum(axis=0)
        moments = {"targets": targets.sum(axis=0), "squares": np.square(targets).sum(axis=0)}
        return {"loss": errors.sum() / 2, "errors": errors, **moments}

    def slope(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return outputs - targets

    def summary(self, sums: Sums) -> dict[str, float]:
        variation = sums["squares"] - np.square(sums["targets"]) / sums["samples"]
        rmse = np.sqrt(np.mean(sums["errors"] * np.square(self.spread)) / sums["samples"])
        return {"rmse": rmse, "r2": r_squared(sums["errors"], variation)}

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return outputs * self.spread + self.mean


def r_squared(errors: np.ndarray, variation: np.ndarray) -> float:
    """The mean over the outputs. A constant one scores 1 if it is met exactly, and otherwise 0."""
    unexplained = np.divide(errors, variation, out=(errors > 0).astype(np.float64), where=variation > 0)
    return float(1 - unexplained.mean())


Loss = OneLabel | ManyLabels | SquaredError
