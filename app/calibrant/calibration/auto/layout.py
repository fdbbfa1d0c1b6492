"""Which memories `auto` keeps, and where each of its other numbers lies in `Learned.extras`."""

from itertools import accumulate, pairwise
from math import inf, log2

import numpy as np
from scipy.special import expit, logit

from calibrant.calibration.bins import make_bins
from calibrant.calibration.labels import Floats
from calibrant.calibration.memory import Learned
from calibrant.calibration.parameters import Parameters

HALF_LIVES_SECONDS = (*(900.0 * 4**k for k in range(10)), None)
# These forget by labels, not by time, so they follow drift whatever the timestamps' scale.
HALF_LIVES_LABELS = (16.0, 128.0, 1024.0, 8192.0)
N_CHECKPOINTS = 4
# A forecast nearer than this to 0 or 1 has the logit of this.
EDGE = 1e-6
# An age that stands for "never". It is finite, as a snapshot's numbers must be.
NEVER = 1e12
# When more than this share of the latest labels is far out of order, they are a backfill.
BACKFILL_SHARE = 0.5

# The scalars at the start of the extras.
NEWEST = 0  # the age of the newest label's forecast
DELAY = 1  # the usual age of a forecast when its label comes
SCORED = 2  # the labels behind the experts' scores
DOUBT = 3  # the share of the latest labels that came far out of order
DISPERSION = 4  # how many times more than by chance a batch's positives vary around the blend
MISFIT = 5  # in nats, how badly the root tends to fit the latest labels
PIVOT = 6  # the logit at which a sigmoid's level is measured
RUN = 7  # the positives beyond the root's expectation, in a run of one outcome and no newer time


def to_logits(probabilities: Floats, edge: float = EDGE) -> Floats:
    logits: Floats = logit(np.minimum(np.maximum(probabilities, edge), 1 - edge))
    return logits


class Layout:
    """Memories are numbered: the timed ones, shortest first, then the counted ones.

    The longest timed one is the root. A memory's parent is the next longer of its kind, then the
    root, then the identity. Experts are numbered: each memory's sigmoid, the identity, then each
    timed memory's isotonic curve.
    """

    def __init__(self, parameters: Parameters) -> None:
        pinned = parameters.half_life_seconds
        self.bins = make_bins(parameters.n_bins, "logit")
        self.n_bins = n_bins = parameters.n_bins
        self.half_lives = (pinned,) if pinned else HALF_LIVES_SECONDS
        self.half_lives_labels = () if pinned else HALF_LIVES_LABELS
        self.rates = -1 / np.array([h or inf for h in self.half_lives])[:, None]
        self.label_rates = -1 / np.array(self.half_lives_labels)[:, None]

        self.n_timed = n_timed = len(self.half_lives)
        self.n_memories = self.identity = n_memories = n_timed + len(self.half_lives_labels)
        self.n_experts = n_experts = n_memories + 1 + n_timed
        self.root = root = n_timed - 1
        # Each memory with its parent, parents first.
        self.chain = [
            (root, self.identity),
            *((k, k + 1) for k in reversed(range(root))),
            *((k, p) for p, k in pairwise((root, *reversed(range(n_timed, n_memories))))),
        ]

        # Each memory's log weight, per second and per label of a row's age.
        self.rate_table = np.zeros((n_memories, 2))
        self.rate_table[:n_timed, :1], self.rate_table[n_timed:, 1:] = self.rates, self.label_rates
        self.first_cells = np.arange(n_memories)[:, None] * 2 * n_bins
        # How often to square the parent's weights to get a memory's, or 0 to compute them anew.
        # Each squaring doubles the rounding error, which matters only in the timed memories.
        self.squarings = []
        for k, parent in self.chain:
            anew = root in (k, parent) or (k < root and (root - k) % 3 == 1)
            ratio = 1 if anew else self.rate_table[k].sum() / self.rate_table[parent].sum()
            self.squarings.append((k, round(log2(ratio))))

        self.memory_of_expert = np.concatenate((np.arange(n_memories + 1), np.arange(n_timed)))
        self.is_longer = np.tri(n_memories + 1, n_timed)
        # That no label came is no sign that the last ones were wrong, so a long memory hands its
        # weight on more slowly than it forgets. What held for mere hours seldom lasts.
        idle = [h * min(max(h / 57_600, 0.25), 4) for h in self.half_lives if h]
        self.idle_rates = -1 / np.array([pinned] if pinned else [*idle, inf])
        # The counted memory that shows a great shift first.
        self.lookout = None if pinned else n_timed + 1
        self.below_root_seconds = [h for h in self.half_lives[:-1] if h]

        self.bin_numbers = np.arange(float(n_bins))
        self.lows, self.highs = self.bins.points[:-1], self.bins.points[1:]
        self.widths = self.highs - self.lows
        edges = to_logits(self.bins.points)
        self.midpoints = expit((edges[:-1] + edges[1:]) / 2).clip(self.lows, self.highs)

        n_lines = 2 * (n_memories + 1)
        n_counted = 2 * (n_memories - n_timed) * n_bins
        sizes = (RUN + 1, n_lines, 3 * n_experts, 2 * n_bins, 2 * n_bins, n_counted)
        ends = list(accumulate((0, *sizes, N_CHECKPOINTS * (1 + n_lines))))
        self.parts = [slice(*part) for part in pairwise(ends)]
        self.n_extras = ends[-1]


class Draft:
    """Named views of one `Learned`. Writing to them is safe only while nobody else holds it."""

    __slots__ = (
        "checkpoints",
        "counted",
        "learned",
        "lines",
        "logits",
        "memories",
        "regrets",
        "scalars",
        "spread",
        "variances",
        "weights",
        "x",
    )

    def __init__(self, layout: Layout, learned: Learned) -> None:
        self.learned = learned
        self.memories, extras = learned
        scalars, lines, blend, logits, spread, counted, checkpoints = layout.parts
        self.scalars = extras[scalars]
        # Each sigmoid's intercept and slope in logits, less the identity's; then the identity.
        self.lines = extras[lines].reshape(-1, 2)
        table = extras[blend].reshape(3, -1)
        self.regrets, self.variances, self.weights = table[0, :], table[1, :], table[2, :]
        # The logits of the bins' centers, and of the blend there.
        table = extras[logits].reshape(2, -1)
        self.x, self.logits = table[0, :], table[1, :]
        # The root's Σ w·u² and Σ w·u·y, where u is a forecast's place in its bin, from 0 to 1.
        self.spread = extras[spread].reshape(2, -1)
        # The counts and the positives of the counted memories.
        self.counted = extras[counted].reshape(2, -1, layout.n_bins)
        # Earlier `lines`, newest first, each after the age from which it was served.
        self.checkpoints = extras[checkpoints].reshape(N_CHECKPOINTS, -1)
