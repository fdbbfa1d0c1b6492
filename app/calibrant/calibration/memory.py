"""Memories, and what the two methods that keep them have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibrant.calibration.grid import CHUNK_ROWS, Grid, chunks
from calibrant.calibration.labels import Floats
from calibrant.errors import Conflict, InvalidInput

CENTERS, COUNTS, POSITIVES, FITTED = range(4)


class Batch(NamedTuple):
    """Rows to learn. An age is the time from a row's forecast to the model's new clock."""

    probabilities: Floats
    outcomes: Floats
    weights: Floats
    ages: Floats

    @property
    def n_rows(self) -> int:
        return len(self.probabilities)

    def take(self, rows: slice | NDArray[np.intp] | NDArray[np.bool_]) -> "Batch":
        return Batch(self[0][rows], self[1][rows], self[2][rows], self[3][rows])

    def chunks(self) -> Iterable["Batch"]:
        return (self,) if 0 < self.n_rows <= CHUNK_ROWS else map(self.take, chunks(self.n_rows))


class Learned(NamedTuple):
    """`memories` has the shape (4, memory, bin); `extras` is whatever else the method keeps."""

    memories: Floats
    extras: Floats


class Method(ABC):
    """The mathematics for one set of parameters. It holds no evidence, so models share it."""

    bins: Grid
    knots: Grid
    half_lives: tuple[float | None, ...]
    half_lives_labels: tuple[float, ...] = ()
    start: Learned
    rounds_ages = False

    @abstractmethod
    def curve(self, learned: Learned, age: float, unit: float) -> Floats:
        """The calibrated probability at each knot, `age` seconds after the model's clock."""

    def round_age(self, age: float) -> float:
        """An age near this one, whose curve may stand in for it."""
        return age

    @abstractmethod
    def learn(self, learned: Learned, batch: Batch, elapsed: float, unit: float) -> Learned:
        """Move the clock on by `elapsed` and add the rows. `unit` is the weight of one label."""

    @abstractmethod
    def retract(self, learned: Learned, batch: Batch, elapsed: float, unit: float) -> Learned:
        """As `learn`, but take the rows away."""

    @abstractmethod
    def shares(self, learned: Learned) -> tuple[Floats, float | None]:
        """Each memory's weight in the answer, and the raw forecast's."""

    def sizes(self, learned: Learned) -> Floats:
        """The labels' weight in each memory: those of `half_lives`, then `half_lives_labels`."""
        sizes: Floats = learned.memories[COUNTS].sum(axis=1)
        return sizes

    def is_sound(self, learned: Learned) -> bool:
        """Whether the method could have written these finite values."""
        return True

    def to_blobs(self, memories: Floats) -> bytes:
        _, n_memories, n_bins = memories.shape
        blobs = np.empty((n_memories, 5 * n_bins + 1), "<f8")
        blobs[:, : n_bins + 1] = self.bins.points
        blobs[:, n_bins + 1 :] = memories.swapaxes(0, 1).reshape(n_memories, -1)
        return blobs.tobytes()

    def from_blobs(self, blobs: bytes) -> tuple[Floats, Floats]:
        """The edges and the memories."""
        _, n_memories, n_bins = self.start.memories.shape
        if len(blobs) != (size := n_memories * (40 * n_bins + 8)):
            raise InvalidInput(f"has {len(blobs)} bytes, but these parameters need {size}", "state")
        table = np.frombuffer(blobs, "<f8").reshape(n_memories, -1)
        memories = table[:, n_bins + 1 :].reshape(n_memories, 4, n_bins).swapaxes(0, 1)
        return table[:, : n_bins + 1], memories.astype(np.float64, order="C")


def check_held(held: Floats, taken: Floats) -> None:
    """Refuse to take more of either outcome than a bin holds. Both are (counts, positives)."""
    counts, positives = held - taken
    rounding = 1e-9 * held.max()
    if min(positives.min(), (counts - positives).min()) < -rounding:
        raise Conflict(
            "the retraction takes more than the model holds; send the rows exactly as they were "
            "first sent (forecast, outcome, prediction time and weight), and only once"
        )


def subtract(held: Floats, taken: Floats) -> Floats:
    """Take away (counts, positives, ...), leaving no rounding error to pass for evidence."""
    left = held - taken
    left[left <= 1e-12 * held] = 0
    np.minimum(left[1:], left[0], out=left[1:])
    return left
