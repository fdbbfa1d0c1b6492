"""Labels that wait, summed by slice of prediction time, until both outcomes could have come."""

from dataclasses import dataclass, replace

import numpy as np

from calibrant.calibration.grid import Grid, Indices, chunks
from calibrant.calibration.labels import Floats
from calibrant.calibration.memory import Batch, check_held, subtract
from calibrant.calibration.scores import Losses, row_losses

SLICES_PER_WINDOW = 16
MAX_SLICES = 64

# The columns of a slice. FIRST and LAST number its time in slice widths; they differ only once
# it has absorbed others. SUMS is each bin's count, then positive mass, then sum of forecasts.
FIRST, LAST, N_ROWS = range(3)
LOSSES = slice(3, 3 + len(Losses._fields))
SUMS = slice(LOSSES.stop, None)


@dataclass(frozen=True, slots=True)
class Waiting:
    """`slices` has a row for each, oldest first.

    Slices numbered below `open_from` are released. Labels predicted up to `since`, when maturity
    was turned on, are learned as if it were off, as the others of their time were.
    """

    width: float
    since: float
    open_from: float
    slices: Floats

    @classmethod
    def empty(cls, maturity_seconds: float, n_bins: int, since: float) -> "Waiting":
        width = maturity_seconds / SLICES_PER_WINDOW
        return cls(width, since, since // width, np.empty((0, SUMS.start + 3 * n_bins)))

    @property
    def n_rows(self) -> int:
        return int(self.slices[:, N_ROWS].sum())

    def opened(self, mature_until: float) -> "Waiting":
        """Count as released the slices that end by this time. `release` hands them over."""
        open_from = max(self.open_from, mature_until // self.width)
        return replace(self, open_from=open_from)

    def divide(self, batch: Batch, times: Floats, clock: float) -> tuple[Batch, Batch, Floats]:
        """The rows to learn now, dated at their slices' midpoints; the others; and their slices."""
        numbers = np.floor(times / self.width)
        if len(self.slices):
            firsts, lasts = self.slices[:, FIRST], self.slices[:, LAST]
            near = lasts[:-1].searchsorted(numbers)
            inside = (firsts[near] <= numbers) & (numbers <= lasts[near])
            numbers = np.where(inside, lasts[near], numbers)
        exempt = times <= self.since
        dated = batch._replace(ages=np.where(exempt, batch.ages, self._ages(numbers, clock)))
        due = exempt | (numbers < self.open_from)
        return dated.take(due), dated.take(~due), numbers[~due]

    def hold(
        self, batch: Batch, numbers: Floats, bins: Grid, knots: Grid, curve: Floats | None
    ) -> "Waiting":
        """Add rows to their slices. Their scores wait too, or early outcomes would bias them."""
        slices = self.slices
        for rows in chunks(batch.n_rows):
            some = batch.take(rows)
            added, found = self._summarize(some, numbers[rows], bins)
            losses = (np.ones(some.n_rows), *row_losses(some, knots, curve) * some.weights)
            added[:, LOSSES] = np.transpose([np.bincount(found, loss) for loss in losses])
            slices = _merge(np.concatenate((slices, added)))
        return replace(self, slices=slices)

    def retract(self, batch: Batch, numbers: Floats, bins: Grid) -> "Waiting":
        slices = self.slices.copy()
        for number in np.unique(numbers):
            rows = numbers == number
            taken = self._summarize(batch.take(rows), numbers[rows], bins)[0][0]
            matches = np.flatnonzero(slices[:, LAST] == number)
            held = slices[matches[0]] if len(matches) else np.zeros_like(taken)
            held_sums, taken_sums = held[SUMS].reshape(3, -1), taken[SUMS].reshape(3, -1)
            check_held(held_sums[:2], taken_sums[:2])
            held[SUMS] = subtract(held_sums, taken_sums).ravel()
            held[N_ROWS] = max(held[N_ROWS] - taken[N_ROWS], 0)
            held[LOSSES] = 0
        return replace(self, slices=slices[slices[:, SUMS].any(axis=1)])

    def release(self, clock: float, bins: Grid) -> tuple["Waiting", Batch, Losses]:
        """Take out the released slices, as one weighted row for each bin and outcome."""
        n_due = self.slices[:, LAST].searchsorted(self.open_from)
        due = self.slices[:n_due]
        n_bins = len(bins.points) - 1
        counts, positives, forecasts = due[:, SUMS].reshape(n_due, 3, n_bins).swapaxes(0, 1)
        weights = np.stack((counts - positives, positives), axis=-1)
        row, column, outcomes = np.nonzero(weights > 0)
        centers = forecasts[row, column] / counts[row, column]
        batch = Batch(
            centers.clip(bins.points[column], np.nextafter(bins.points[column + 1], 0)),
            outcomes.astype(np.float64),
            weights[row, column, outcomes],
            self._ages(due[row, LAST], clock),
        )
        losses = Losses(*due[:, LOSSES].sum(axis=0).tolist())
        return replace(self, slices=self.slices[n_due:]), batch, losses

    def resized(self, maturity_seconds: float) -> "Waiting":
        """Suit another window. The width stays if it can, since that keeps retraction exact."""
        width = maturity_seconds / SLICES_PER_WINDOW
        if 0.5 <= width / self.width <= 2:
            return self
        ratio = self.width / width
        slices = self.slices.copy()
        slices[:, FIRST] = np.floor(slices[:, FIRST] * ratio)
        slices[:, LAST] = np.ceil((slices[:, LAST] + 1) * ratio) - 1
        return Waiting(width, self.since, (self.open_from * ratio) // 1, _merge(slices))

    def _ages(self, numbers: Floats, clock: float) -> Floats:
        return np.maximum(clock - (numbers + 0.5) * self.width, 0)

    def _summarize(self, batch: Batch, numbers: Floats, bins: Grid) -> tuple[Floats, Indices]:
        """Slices of these rows alone, and the one that each row is in."""
        distinct = np.unique(numbers)
        firsts = distinct[:MAX_SLICES]
        found = firsts.searchsorted(numbers, "right") - 1
        slices = np.zeros((len(firsts), self.slices.shape[1]))
        slices[:, FIRST] = slices[:, LAST] = firsts
        slices[-1, LAST] = distinct[-1]
        slices[:, N_ROWS] = np.bincount(found)
        n_bins = len(bins.points) - 1
        cells = found * n_bins + bins.locate(batch.probabilities)
        sums = [
            np.bincount(cells, batch.weights * column, len(firsts) * n_bins).reshape(-1, n_bins)
            for column in (1, batch.outcomes, batch.probabilities)
        ]
        slices[:, SUMS] = np.hstack(sums)
        return slices, found


def _merge(slices: Floats) -> Floats:
    """Sort slices and join those that overlap. Past the cap, the newest absorbs the rest."""
    if not len(slices):
        return slices
    slices = slices[slices[:, FIRST].argsort(kind="stable")]
    reach = np.maximum.accumulate(slices[:, LAST])
    starts = np.flatnonzero(np.append(True, slices[1:, FIRST] > reach[:-1]))[:MAX_SLICES]
    merged = np.add.reduceat(slices, starts)
    merged[:, FIRST] = slices[starts, FIRST]
    merged[:, LAST] = np.maximum.reduceat(reach, starts)
    return merged
