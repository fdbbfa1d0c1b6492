"""The /state routes: snapshots of one model, and backups of all."""

from collections.abc import AsyncIterator
from typing import Annotated

import structlog
from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from calibrant.api import schemas
from calibrant.api.bodies import BINARY, JSON, NDJSON, media_type
from calibrant.api.context import CurrentService, json_response, read_json
from calibrant.api.openapi import BYTES, problems
from calibrant.calibration.record import encode
from calibrant.calibration.snapshot import Snapshot, from_snapshot, to_snapshot
from calibrant.calibration.state import State
from calibrant.errors import InvalidInput, PreconditionFailed
from calibrant.service.backups import parse_json
from calibrant.service.catalog import Found, report

log = structlog.get_logger()
router = APIRouter(tags=["state"])


class OneModel(schemas.Query):
    model: schemas.Name


class OneOrAll(schemas.Query):
    model: schemas.Name | None = Field(None, description="Without it: every model, as NDJSON.")


class Restoring(OneOrAll):
    force: bool = Field(False, description="Lets a whole backup overwrite newer labels.")


@router.get(
    "/state",
    response_model=Snapshot,
    responses={200: {"content": {BINARY: BYTES, NDJSON: BYTES}}} | problems(404, 409),
)
async def get_state(
    service: CurrentService, query: Annotated[OneOrAll, Query()], request: Request
) -> Response:
    """A snapshot of one model, or a backup of all, closed by a line with their count.

    With `Accept: application/octet-stream`, one model's blobs alone.
    """
    if query.model is None:
        lines = service.backups.lines()
        # Fetched before the status goes out, so that an outage is still a 503.
        return StreamingResponse(_chain(await anext(lines), lines), media_type=NDJSON)
    state = await service.catalog.load(query.model)
    headers = {"ETag": _etag(query.model, state), "Vary": "Accept"}
    if BINARY in request.headers.get("accept", ""):
        return Response(encode(state)[1], headers=headers, media_type=BINARY)
    return json_response(to_snapshot(state, query.model), 200, **headers)


@router.put(
    "/state",
    response_model=schemas.ModelRestored | schemas.StoreRestored,
    responses=problems(400, 409, 412, 413, 415),
)
async def put_state(
    service: CurrentService,
    query: Annotated[Restoring, Query()],
    request: Request,
    if_match: Annotated[str | None, Header(description="Only over one of these ETags.")] = None,
    if_none_match: Annotated[str | None, Header(description="*: only as a new model.")] = None,
) -> Response:
    """Restore a snapshot under a name, or a whole backup, which is checked before any of it."""
    name = query.model
    if name is None:
        media_type(dict(request.scope["headers"]), NDJSON, JSON, "application/jsonl", BINARY)
        if if_match or if_none_match:
            raise InvalidInput("If-Match and If-None-Match are for one model; add ?model=")
        return json_response(await service.backups.restore(request.stream(), query.force))

    def guard(found: Found) -> None:
        if if_match is not None and not _matches(if_match, name, found):
            raise PreconditionFailed(f"model {name} is not at that ETag; GET its state again")
        if if_none_match is not None and _matches(if_none_match, name, found):
            raise PreconditionFailed(f"model {name} exists; to replace it, drop If-None-Match")

    _, state = from_snapshot(parse_json(await read_json(request)))
    before = await service.catalog.restore(name, state, guard)
    log.info("model restored", model=name)
    replaced = None if before is None else report(name, before)
    answer = {"model": name, "n_observations": state.n_observations, "replaced": replaced}
    return json_response(answer, ETag=_etag(name, state))


@router.delete("/state", response_model=schemas.ModelSummary, responses=problems(404, 409))
async def reset_state(service: CurrentService, query: Annotated[OneModel, Query()]) -> Response:
    """Forget what a model has learned, with its offsets and keys. Its parameters stay."""
    return json_response(report(query.model, await service.catalog.reset(query.model)))


async def _chain(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield first
    async for line in rest:
        yield line


def _etag(name: str, state: State) -> str:
    return f'"{to_snapshot(state, name)["sha256"]}"'


def _matches(condition: str, name: str, found: Found) -> bool:
    if condition == "*":
        return found is not None
    return isinstance(found, State) and _etag(name, found) in condition.replace(",", " ").split()
