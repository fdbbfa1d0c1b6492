"""Calibrating forecasts. Nothing here writes to the store."""

import asyncio
from typing import Literal

from calibrant.calibration.labels import Floats
from calibrant.calibration.prediction import as_of
from calibrant.errors import Unavailable
from calibrant.service import metrics
from calibrant.service.limits import INLINE_ROWS, check_rows, unknown_model
from calibrant.service.repository import Repository
from calibrant.settings import Settings

Status = Literal["calibrated", "cold", "stale"]


class Predictions:
    def __init__(self, repository: Repository, settings: Settings) -> None:
        self._repository = repository
        self._settings = settings

    async def calibrate(
        self, name: str, forecasts: Floats, current_time: float | None
    ) -> tuple[Floats, Status, float | None]:
        """The calibrated values, their status and the time that they are as of."""
        check_rows(len(forecasts), self._settings)
        status: Status = "calibrated"
        try:
            version = await self._repository.current(name)
        except Unavailable as error:
            seen = self._repository.cache.get(name)
            if seen is None:
                raise Unavailable(f"{error}. This process has not seen {name} yet.") from None
            version, status = seen, "stale"
            metrics.stale.inc()

        state, predictor = version.state, version.predictor
        if state is None and self._settings.require_models:
            raise unknown_model(name)
        metrics.forecasts.inc(len(forecasts))
        if predictor is None:
            calibrated = forecasts
            if status != "stale":
                status = "cold"
                metrics.count_cold(name)
        elif len(forecasts) > INLINE_ROWS:
            calibrated = await asyncio.to_thread(predictor, forecasts, current_time)
        else:
            calibrated = predictor(forecasts, current_time)
        return calibrated, status, current_time if state is None else as_of(state, current_time)
