"""The dashboard's files. They hold no data, so they need no token."""

from importlib.metadata import distribution
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

FOLDER = Path(__file__).with_name("dashboard")
# Plotly styles its charts inline, and draws a download through a blob.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "base-uri 'none'; frame-ancestors 'none'"
)

router = APIRouter(include_in_schema=False)


@router.get("/")
async def dashboard() -> FileResponse:
    return FileResponse(FOLDER / "index.html", headers={"Content-Security-Policy": _POLICY})


@router.get("/assets/plotly.min.js")
async def plotly_script() -> FileResponse:
    # Found without importing plotly, which would cost every worker time and memory.
    script = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    return FileResponse(script, headers={"Cache-Control": "max-age=86400"})
