"""Adding labels to all the memories at once, and taking them away."""

from typing import NamedTuple

import numpy as np

from calibrant.calibration.auto.layout import Draft, Layout
from calibrant.calibration.labels import Floats
from calibrant.calibration.memory import CENTERS, COUNTS, FITTED, Batch, check_held, subtract

# Every memory's weights for this many rows stay in the processor's cache.
_CHUNK_ROWS = 2048


class Tally(NamedTuple):
    """A batch, summed by bin. Sizes are in labels: weights, divided by the unit."""

    # Counts, then positives: a row for each memory, then one without any forgetting.
    sums: Floats
    # The root's Σ w·u, Σ w·u² and Σ w·u·y.
    places: Floats
    size: float
    youngest: float
    mean_age: float


def tally(layout: Layout, batch: Batch, unit: float) -> Tally:
    n_bins, n_timed, n_rows = layout.n_bins, layout.n_timed, batch.n_rows
    n_sums = layout.n_memories + 1
    if not n_rows:
        return Tally(np.zeros((2, n_sums, n_bins)), np.zeros((3, n_bins)), 0.0, 0.0, 0.0)
    ages = batch.ages
    youngest, oldest = ages.item(ages.argmin()), ages.item(ages.argmax())
    size = float(batch.weights.sum()) / unit
    # The rows are taken to be evenly spread in time, which spares a sort and keeps ties equal.
    labels_a_second = size * (1 - 1 / n_rows) / max(oldest - youngest, 1e-9)
    rates = np.concatenate((layout.rates, layout.label_rates * labels_a_second))
    offsets = np.arange(0, n_sums * 2 * n_bins, 2 * n_bins)[:, None]

    sums, places = np.zeros(n_sums * 2 * n_bins), np.zeros((3, n_bins))
    for start in range(0, n_rows, _CHUNK_ROWS):
        forecasts, outcomes, weights, some = batch.take(slice(start, start + _CHUNK_ROWS))
        kept = np.zeros((n_sums, len(some)))
        np.multiply(rates[:n_timed], some, out=kept[:n_timed])
        np.multiply(rates[n_timed:], some - youngest, out=kept[n_timed:-1])
        np.exp2(kept, out=kept)
        kept *= weights
        found = layout.bins.locate(forecasts)
        cells = offsets + (found + n_bins * outcomes.astype(np.intp))
        sums += np.bincount(cells.ravel(), kept.ravel(), len(sums))
        place = (forecasts - layout.lows.take(found)) / layout.widths.take(found)
        weighted = kept[layout.root] * place
        for row, column in enumerate((weighted, weighted * place, weighted * outcomes)):
            places[row] += np.bincount(found, column, n_bins)
    table = sums.reshape(n_sums, 2, n_bins).swapaxes(0, 1).copy()
    table[0] += table[1]
    return Tally(table, places, size, youngest, float(ages.sum()) / n_rows)


def age(layout: Layout, draft: Draft, elapsed: float) -> None:
    if elapsed:
        kept = np.exp2(layout.rates * elapsed)
        draft.memories[COUNTS:FITTED] *= kept
        draft.spread *= kept.item(-1)


def add(layout: Layout, draft: Draft, rows: Tally, in_order: bool) -> None:
    """The counted memories take only rows in order: to them, the last to come is the newest."""
    placed = _placed(layout, draft) + rows.places[0]
    draft.memories[COUNTS:FITTED] += rows.sums[:, : layout.n_timed]
    draft.spread += rows.places[1:]
    _center(layout, draft, placed)
    draft.counted *= np.exp2(layout.label_rates * rows.size)
    if in_order:
        draft.counted += rows.sums[:, layout.n_timed : -1]


def remove(layout: Layout, draft: Draft, rows: Tally) -> None:
    """The counted memories cannot tell what is left of a label, so they start again."""
    held, taken = draft.memories[COUNTS:FITTED], rows.sums[:, : layout.n_timed]
    check_held(held, taken)
    placed = _placed(layout, draft) - rows.places[0]
    held[:] = subtract(held, taken)
    held *= held[0, -1] > 0
    draft.spread[:] = (draft.spread - rows.places[1:]).clip(0, held[:, -1])
    _center(layout, draft, placed)
    draft.counted[:] = 0


def _placed(layout: Layout, draft: Draft) -> Floats:
    root = draft.memories[:, -1]
    placed: Floats = (root[CENTERS] - layout.lows) / layout.widths * root[COUNTS]
    return placed


def _center(layout: Layout, draft: Draft, placed: Floats) -> None:
    """All the memories share the root's centers, so that their curves share one axis."""
    counts = draft.memories[COUNTS, -1]
    centers = np.maximum(placed, 0) / np.maximum(counts, 1e-300) * layout.widths + layout.lows
    draft.memories[CENTERS] = np.where(counts, np.minimum(centers, layout.highs), layout.midpoints)
