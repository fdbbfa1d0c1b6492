"""One log on standard error for our events and uvicorn's: JSON lines, or text on a terminal."""

import logging
import sys

import structlog
from structlog.typing import Processor


def configure(level: str, style: str) -> None:
    render: list[Processor] = [
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    ]
    on_terminal = sys.stderr.isatty()
    if style == "console" or (style == "auto" and on_terminal):
        # The default traceback shows local variables, which hold forecasts and tokens.
        plain = structlog.dev.plain_traceback
        render = [structlog.dev.ConsoleRenderer(colors=on_terminal, exception_formatter=plain)]
    stamp: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler()
    handler.setFormatter(
        formatter(processors=[formatter.remove_processors_meta, *render], foreign_pre_chain=stamp)
    )
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    # Below this it only repeats our own start and stop.
    logging.getLogger("uvicorn").setLevel(max(logging.WARNING, logging.root.level))
    structlog.configure(
        processors=[*stamp, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
