"""Reaching a server: retries, and its problem documents as exceptions."""

import random
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
import orjson

from calibrant import errors

Document = dict[str, Any]

_ERRORS = {
    errors.problem_type(kind): kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, errors.CalibrantError)
}
_ERRORS_BY_STATUS = dict.fromkeys((401, 403), errors.AccessDenied) | dict.fromkeys(
    (408, 429, 502, 503, 504), errors.Unavailable
)


class Transport:
    def __init__(
        self, url: str, token: str | None, timeout_seconds: float, retry_seconds: float
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise errors.InvalidInput("must start with http:// or https://", "url")
        self._retry_seconds = retry_seconds
        headers = {"Authorization": f"Bearer {header(token, 'token')}"} if token else {}
        try:
            self._http = httpx2.Client(base_url=url, headers=headers, timeout=timeout_seconds)
        except httpx2.InvalidURL:
            raise errors.InvalidInput("is not a valid URL", "url") from None

    def close(self) -> None:
        self._http.close()

    def download(self, path: str) -> Iterator[bytes]:
        with self._reaching(), self._http.stream("GET", path) as response:
            if not response.is_success:
                response.read()
                raise _error(response)
            yield from response.iter_bytes()

    def upload(
        self, path: str, chunks: Iterable[bytes], headers: dict[str, str], query: Document
    ) -> httpx2.Response:
        """Waits for the answer however long it takes."""
        patient = httpx2.Timeout(self._http.timeout.write, read=None)
        with self._reaching():
            response = self._http.put(
                path, content=chunks, headers=headers, params=query, timeout=patient
            )
        if not response.is_success:
            raise _error(response)
        return response

    def send(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
        query: Document | None = None,
        retry: bool = True,
    ) -> httpx2.Response:
        deadline = time.monotonic() + (self._retry_seconds if retry else 0)
        pause, in_doubt = 0.05, False
        while True:
            try:
                with self._reaching():
                    response = self._http.request(
                        method, path, content=body, headers=headers, params=query
                    )
                if response.is_success:
                    return response
                raise _error(response)
            except errors.Unavailable as error:
                in_doubt |= isinstance(error, errors.OutcomeUnknown)
                if time.monotonic() + pause > deadline:
                    changes = method != "GET" and path != "/calibrate"
                    kind = errors.OutcomeUnknown if in_doubt and changes else errors.Unavailable
                    raise kind(str(error)) from None
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, 1)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx2.TransportError as error:
            server = self._http.base_url.netloc.decode()
            if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
                cure = "is `calibrant serve` running there?"
                raise errors.Unavailable(f"cannot reach {server}: {error}; {cure}") from None
            raise errors.OutcomeUnknown(f"the connection to {server} broke: {error}") from None


def header(value: object, field: str) -> str:
    text = str(value).strip()
    if not (text and text.isascii() and text.isprintable()):
        raise errors.InvalidInput("must be printable ASCII, and not blank", field)
    return text


def parse(response: httpx2.Response) -> Document:
    try:
        document: Document = orjson.loads(response.content)
    except orjson.JSONDecodeError:
        raise errors.CalibrantError("the answer is not JSON; is that a Calibrant server?") from None
    return document


def _error(response: httpx2.Response) -> errors.CalibrantError:
    status = response.status_code
    kind = _ERRORS_BY_STATUS.get(status, errors.CalibrantError)
    if response.headers.get("content-type") != "application/problem+json":
        # A proxy that gave up cannot know whether the request was applied.
        if kind is errors.Unavailable and status >= 500:
            kind = errors.OutcomeUnknown
        return kind(f"the server answered {status} {response.reason_phrase}")
    problem = parse(response)
    error = _ERRORS.get(problem["type"], kind)(problem["detail"])
    if isinstance(error, errors.InvalidInput):
        error.field, error.row = problem.get("field"), problem.get("row")
    return error
