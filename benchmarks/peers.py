"""The two services that Calibrant is timed against. They need Python 3.12 and streamcal.

`plain` is an afternoon's work: FastAPI, streamcal and a pickle in Redis. With no lock it drops
concurrent labels, so no service of its kind can be quicker. `echo` parses a body and does nothing.
"""

import os
import pickle

from fastapi import FastAPI
from pydantic import BaseModel
from redis.asyncio import Redis
from streamcal import StreamingIsotonicCalibrator

plain, echo = FastAPI(), FastAPI()
store = Redis.from_url(os.environ["REDIS_URL"])


class Answer(BaseModel):
    probabilities: list[float]


class Question(Answer):
    model: str
    current_time: float


class Outcomes(Answer):
    model: str
    outcomes: list[int]
    prediction_times: list[float]
    observed_at: float


async def fetch(model: str) -> StreamingIsotonicCalibrator:
    if pickled := await store.get("plain:" + model):
        return pickle.loads(pickled)
    return StreamingIsotonicCalibrator(n_bins=100, half_life_seconds=86_400)


@plain.post("/calibrate")
async def plain_calibrate(sent: Question) -> Answer:
    model = await fetch(sent.model)
    calibrated = model.calibrate(sent.probabilities, current_time=sent.current_time)
    return Answer(probabilities=calibrated.tolist())


@plain.post("/labels")
async def plain_labels(sent: Outcomes) -> dict[str, int]:
    model = await fetch(sent.model)
    times = {"prediction_times": sent.prediction_times, "observed_at": sent.observed_at}
    model.update(sent.probabilities, sent.outcomes, **times)
    await store.set("plain:" + sent.model, pickle.dumps(model))
    return {"n_observations": model.n_observations}


@echo.post("/calibrate")
async def echo_calibrate(sent: Question) -> Answer:
    return Answer(probabilities=sent.probabilities)


@echo.post("/labels")
async def echo_labels(sent: Outcomes) -> dict[str, int]:
    return {"n_observations": len(sent.outcomes)}
