"""The service's mathematics, in the caller's own process."""

from typing import Any, Self

from numpy.typing import ArrayLike

from calibrant.calibration.diagnostics import Description, describe, summarize, warnings
from calibrant.calibration.labels import Floats, check_forecasts, check_labels
from calibrant.calibration.learning import check_fits, learn
from calibrant.calibration.parameters import Parameters, check_parameters
from calibrant.calibration.prediction import Predictor
from calibrant.calibration.snapshot import from_snapshot, to_snapshot
from calibrant.calibration.state import State, new_state
from calibrant.calibration.timestamps import Timestamp, to_seconds


class Calibrator:
    """One model, with the service's parameters, field names and snapshots.

    Any number of threads may calibrate while one updates.

    >>> model = Calibrator()
    >>> model.update([0.9] * 1000, [1, 1, 1, 0, 0] * 200, prediction_times=0).n_observations
    1000
    >>> model.calibrate([0.9]).round(1)
    array([0.6])
    """

    def __init__(self, **parameters: Any) -> None:
        self._predictor = Predictor(new_state(check_parameters(parameters)))

    def calibrate(self, probabilities: ArrayLike, current_time: Timestamp | None = None) -> Floats:
        """The calibrated probabilities, at `current_time` or else at the model's clock."""
        forecasts = check_forecasts(probabilities)
        seconds = None if current_time is None else to_seconds(current_time, "current_time")
        calibrated = self._predictor(forecasts, seconds)
        return calibrated.copy() if calibrated is forecasts else calibrated

    def update(
        self,
        probabilities: ArrayLike,
        outcomes: ArrayLike,
        prediction_times: ArrayLike | Timestamp | None = None,
        observed_at: Timestamp | None = None,
        weights: ArrayLike | None = None,
        retract: bool = False,
    ) -> Self:
        """Learn the outcomes of raw forecasts, or with `retract` take them back."""
        state = self.state
        labels = check_labels(
            probabilities, outcomes, prediction_times, observed_at, weights, retract
        )
        check_fits(state.parameters, labels)
        self._predictor = Predictor(learn(state, [labels]))
        return self

    def reset(self) -> Self:
        """Forget what was learned, and keep the parameters."""
        self._predictor = Predictor(new_state(self.parameters))
        return self

    def describe(self) -> Description:
        return describe(self.state)

    def snapshot(self, model: str = "model") -> dict[str, Any]:
        """A JSON document that `from_snapshot` or a server can restore."""
        return to_snapshot(self.state, model)

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any]) -> Self:
        calibrator = cls.__new__(cls)
        calibrator.__setstate__(snapshot)
        return calibrator

    def __getstate__(self) -> dict[str, Any]:
        return self.snapshot()

    def __setstate__(self, snapshot: dict[str, Any]) -> None:
        self._predictor = Predictor(from_snapshot(snapshot)[1])

    def __repr__(self) -> str:
        given = self.parameters.model_dump(exclude_none=True)
        return f"Calibrator({', '.join(f'{name}={value!r}' for name, value in given.items())})"

    @property
    def state(self) -> State:
        return self._predictor.state

    @property
    def parameters(self) -> Parameters:
        return self.state.parameters

    @property
    def n_updates(self) -> int:
        return self.state.n_updates

    @property
    def n_observations(self) -> int:
        return self.state.n_observations

    @property
    def last_observed_at(self) -> float | None:
        return self.state.last_observed_at

    @property
    def effective_observations(self) -> float:
        return summarize(self.state).effective_observations

    @property
    def occupied_bins(self) -> int:
        return summarize(self.state).occupied_bins

    @property
    def state_bytes(self) -> int:
        return summarize(self.state).state_bytes

    @property
    def warnings(self) -> list[dict[str, str]]:
        return warnings(self.state)
