"""Adding labels to all the memories at once, and taking them away."""

from typing import NamedTuple

import numpy as np

from calibrant.calibration.auto.layout import Draft, Layout, to_logits
from calibrant.calibration.grid import Indices, total
from calibrant.calibration.labels import Floats, extremes
from calibrant.calibration.memory import CENTERS, COUNTS, FITTED, Batch, check_held, subtract

_FEW_ROWS = 400


class Tally(NamedTuple):
    """A batch, summed by bin. Sizes are in labels: weights, divided by the unit."""

    # Counts, then positives, with a row for each memory.
    sums: Floats
    # The root's Σ w·u, Σ w·u² and Σ w·u·y.
    places: Floats
    size: float
    youngest: float
    mean_age: float


def tally(layout: Layout, batch: Batch, unit: float) -> Tally:
    n_bins, n_rows, ages = layout.n_bins, batch.n_rows, batch.ages
    sums, places = np.zeros((layout.n_memories, 2 * n_bins)), np.zeros((3, n_bins))
    size = youngest = mean_age = 0.0
    if n_rows:
        youngest, oldest = extremes(ages)
        size, mean_age = total(batch.weights) / unit, total(ages) / n_rows
        # The rows are taken to be evenly spread in time, which spares a sort and keeps ties equal.
        labels_a_second = size * (1 - 1 / n_rows) / max(oldest - youngest, 1e-9)
    add_rows = _add_few if n_rows <= _FEW_ROWS else _add_many
    for some in batch.chunks():
        forecasts, outcomes = some.probabilities, some.outcomes
        found = layout.bins.locate(forecasts)
        cells = (outcomes * n_bins).astype(np.intp) + found
        weights = add_rows(layout, sums, cells, some, (some.ages - youngest) * labels_a_second)
        place = (forecasts - layout.lows.take(found)) / layout.widths.take(found)
        weights = weights * place
        for row, column in zip(places, (weights, weights * place, weights * outcomes), strict=True):
            row += np.bincount(found, column, n_bins)
    table = sums.reshape(-1, 2, n_bins).swapaxes(0, 1).copy()
    table[0] += table[1]
    return Tally(table, places, size, youngest, mean_age)


def _add_few(layout: Layout, sums: Floats, cells: Indices, rows: Batch, ranks: Floats) -> Floats:
    """Add rows to every memory's cells, in few calls. Returns their weights in the root."""
    kept: Floats = np.exp2(layout.rate_table.dot((rows.ages, ranks))) * rows.weights
    spread = layout.first_cells + cells
    sums += np.bincount(spread.ravel(), kept.ravel(), sums.size).reshape(sums.shape)
    return kept[layout.root, :]


def _add_many(layout: Layout, sums: Floats, cells: Indices, rows: Batch, ranks: Floats) -> Floats:
    """The same in few operations: to halve a half-life is to square the weights, which is quick."""
    for k, n_squarings in layout.squarings:
        if not n_squarings:
            by_time, by_labels = layout.rate_table[k]
            kept = np.exp2(ranks * by_labels if by_labels else rows.ages * by_time)
        for _ in range(n_squarings):
            np.square(kept, out=kept)
        weights: Floats = kept * rows.weights
        sums[k] += np.bincount(cells, weights, sums.shape[1])
        if k == layout.root:
            in_root = weights
    return in_root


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
        draft.counted += rows.sums[:, layout.n_timed :]


def remove(layout: Layout, draft: Draft, rows: Tally) -> None:
    """From the timed memories: the counted ones cannot tell what is left of a label."""
    held, taken = draft.memories[COUNTS:FITTED], rows.sums[:, : layout.n_timed]
    check_held(held, taken)
    placed = _placed(layout, draft) - rows.places[0]
    held[:] = subtract(held, taken)
    held *= held[0, -1] > 0
    draft.spread[:] = (draft.spread - rows.places[1:]).clip(0, held[:, -1])
    _center(layout, draft, placed)


def _placed(layout: Layout, draft: Draft) -> Floats:
    root = draft.memories[:, -1]
    placed: Floats = (root[CENTERS] - layout.lows) / layout.widths * root[COUNTS]
    return placed


def _center(layout: Layout, draft: Draft, placed: Floats) -> None:
    """All the memories share the root's centers, so that their curves share one axis."""
    counts = draft.memories[COUNTS, -1]
    centers = np.maximum(placed, 0) / np.maximum(counts, 1e-300) * layout.widths + layout.lows
    centers = np.where(counts, np.minimum(centers, layout.highs), layout.midpoints)
    draft.memories[CENTERS], draft.x[:] = centers, to_logits(centers)
