"""Calling a Calibrant server from Python."""

from collections.abc import Iterable, Iterator
from typing import Any, Self
from urllib.parse import quote
from uuid import UUID, uuid4

import numpy as np
import orjson

from calibrant.calibration.labels import Floats, check_forecasts, check_labels
from calibrant.calibration.timestamps import Timestamp, to_seconds
from calibrant.client.transport import Document, Transport, header, parse

_JSON = {"Content-Type": "application/json"}
_BINARY = {"Content-Type": "application/octet-stream"}
_NDJSON = {"Content-Type": "application/x-ndjson"}
_MAX_ROWS = 1_000_000
# Below this, building a query string costs more than JSON does.
_BINARY_ROWS = 100


class Client:
    """Arrays in and out, with retries that never count a label twice.

    It raises the classes of `calibrant.errors`. A request that is safe to repeat is retried for
    `retry_seconds` while the server or its store is unavailable. Threads may share a client.

        with Client("http://127.0.0.1:8000") as client:
            client.update("fraud", [0.02, 0.9], [0, 1], prediction_times=1767139200)
            client.calibrate("fraud", [0.5])
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        token: str | None = None,
        *,
        timeout_seconds: float = 60,
        retry_seconds: float = 30,
    ) -> None:
        self._server = Transport(url, token, timeout_seconds, retry_seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.close()

    def calibrate(
        self, model: str, probabilities: Any, current_time: Timestamp | None = None
    ) -> Floats:
        """The calibrated forecasts. More than a request may hold are sent in several."""
        values: Floats = self.calibrate_with_status(model, probabilities, current_time)[
            "calibrated"
        ]
        return values

    def calibrate_with_status(
        self, model: str, probabilities: Any, current_time: Timestamp | None = None
    ) -> Document:
        """The server's whole answer: `calibrated` as an array, `status` and `as_of`."""
        forecasts = check_forecasts(probabilities)
        fields: Document = {"model": model}
        if current_time is not None:
            fields["current_time"] = to_seconds(current_time, "current_time")
        if len(forecasts) < _BINARY_ROWS:
            body = orjson.dumps(fields | {"probabilities": forecasts.tolist()})
            answer = self._json("POST", "/calibrate", body)
            return answer | {"calibrated": np.array(answer["calibrated"], np.float64)}
        parts = [
            self._server.send("POST", "/calibrate", _float64(part), _BINARY, fields)
            for part in np.split(forecasts, range(_MAX_ROWS, len(forecasts), _MAX_ROWS))
        ]
        # Stale or cold, if any part was.
        worst = max((part.headers for part in parts), key=lambda sent: sent["calibrant-status"])
        return {
            "model": model,
            "calibrated": np.concatenate([np.frombuffer(part.content, "<f8") for part in parts]),
            "status": worst["calibrant-status"],
            "as_of": orjson.loads(worst.get("calibrant-as-of", "null")),
        }

    def update(
        self,
        model: str,
        probabilities: Any,
        outcomes: Any,
        prediction_times: Any = None,
        observed_at: Timestamp | None = None,
        weights: Any = None,
        retract: bool = False,
        source: str | None = None,
        offsets: Any = None,
        idempotency_key: str | int | UUID | None = None,
    ) -> Document:
        """Send labels, all or none, and return the server's answer.

        The key is new for each call unless you pass one. Do so, or pass offsets, if your own
        program may make the same call again: after a crash, or after OutcomeUnknown.
        """
        labels = check_labels(
            probabilities, outcomes, prediction_times, observed_at, weights, retract
        )
        given = {
            "observed_at": labels.observed_at,
            "source": source,
            "offsets": _runs(offsets, len(labels)),
        }
        fields = {name: value for name, value in given.items() if value is not None}
        fields |= {"model": model, "retract": retract}
        chosen = uuid4() if idempotency_key is None else idempotency_key
        key = {"Idempotency-Key": header(chosen, "idempotency_key")}
        columns = labels.columns[: 3 if weights is None else 4]

        if len(labels) < _BINARY_ROWS or isinstance(fields.get("offsets"), list):
            names = ("probabilities", "outcomes", "prediction_times", "weights")
            fields |= dict(zip(names, columns, strict=False))
            if not labels.timed:
                del fields["prediction_times"]
            body = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
            return parse(self._server.send("POST", "/labels", body, _JSON | key))
        if not labels.timed:
            columns[2] = np.nan
        fields["weighted"] = weights is not None
        return parse(
            self._server.send("POST", "/labels", _float64(columns.T), _BINARY | key, fields)
        )

    def create(self, model: str, **parameters: Any) -> Document:
        body = orjson.dumps(parameters, option=orjson.OPT_SERIALIZE_NUMPY)
        return self._json("PUT", _path(model), body)

    def describe(self, model: str) -> Document:
        return self._json("GET", _path(model))

    def models(self, search: str = "") -> Iterator[Document]:
        """A summary of each model whose name holds `search`."""
        after = ""
        while after is not None:
            page = self._json("GET", "/models", search=search, after=after, limit=1000)
            yield from page["models"]
            after = page["next"]

    def snapshot(self, model: str) -> Document:
        return self._json("GET", "/state", model=model)

    # These three are not retried: a second go could wipe out labels that came after the first.

    def restore(self, model: str, snapshot: Document) -> Document:
        body = orjson.dumps(snapshot)
        return parse(self._server.send("PUT", "/state", body, _JSON, {"model": model}, retry=False))

    def reset(self, model: str) -> Document:
        return parse(self._server.send("DELETE", "/state", query={"model": model}, retry=False))

    def delete(self, model: str) -> None:
        self._server.send("DELETE", _path(model), retry=False)

    def backup(self) -> Iterator[bytes]:
        """Every model, as chunks of NDJSON. Raises if the stream breaks off."""
        return self._server.download("/state")

    def restore_backup(self, chunks: Iterable[bytes], force: bool = False) -> Document:
        """Restore what `backup` gave. The server answers once it has stored every model."""
        return parse(self._server.upload("/state", chunks, _NDJSON, {"force": force}))

    def _json(self, method: str, path: str, body: bytes | None = None, **query: Any) -> Document:
        return parse(self._server.send(method, path, body, _JSON, query or None))


def _path(model: str) -> str:
    return "/models/" + quote(model, safe="").replace(".", "%2E")


def _float64(values: Floats) -> bytes:
    return values.astype("<f8", copy=False).tobytes()


def _runs(offsets: Any, n_rows: int) -> Any:
    """A consecutive run is sent as its first offset, which also fits in a query."""
    array = np.asarray(offsets)
    if array.shape == (n_rows,) and array.dtype.kind in "iu" and (np.diff(array) == 1).all():
        array = array[0]
    return array.tolist()
