"""The commands and `Client`, timed as a user waits for them."""

import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks import wrk
from benchmarks.servers import Contender
from calibrant import Client
from tests.support.processes import RedisServer, Service, run_cli


def seconds(action, repeats=5):
    def once():
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return median(once() for _ in range(repeats))


def command(*arguments):
    return lambda: run_cli(*arguments).check_returncode()


def measure(folder):
    rows = [
        {"command": "--help", "seconds": seconds(command("--help"))},
        {"command": "demo", "seconds": seconds(command("demo"), 3)},
    ]
    with RedisServer(folder) as redis:
        for store, url in (("SQLite", "sqlite:///start.db"), ("Redis", redis.url)):
            starts = [_start_up(Service(folder, "--store", url)) for _ in range(5)]
            rows.append({"command": f"serve on {store}, until ready", "seconds": median(starts)})
    for store, name in (("SQLite", "auto sqlite"), ("Redis", "auto")):
        rows += _backups(folder, store, name)
    return rows


def _start_up(service):
    started = time.perf_counter()
    with service:
        service.http.get("/readyz").raise_for_status()
        return time.perf_counter() - started


def _backups(folder, store, name):
    first, second = Path(folder, "first.ndjson"), Path(folder, "second.ndjson")
    with ExitStack() as stack:
        source, target = (Contender(name, folder, stack) for _ in range(2))
        # So that the models differ, and the source's cache is in use.
        source.run(wrk.Load("labels", 1, 64, n_models=10_000), 3)
        steps = (("backup", source, first), ("restore", target, first))
        rows = [
            {
                "command": f"{verb}, 10,000 `auto` models on {store}",
                "seconds": seconds(command(verb, file, "--url", auto.server.url), 1),
                "server's peak, MB": round(auto.memory_mb(peak=True)),
            }
            for verb, auto, file in steps
        ]
        command("backup", second, "--url", target.server.url)()
    if first.read_bytes() != second.read_bytes():
        raise RuntimeError("the restored store differs from the original")
    return rows


def measure_client(folder):
    with ExitStack() as stack:
        client = stack.enter_context(Client(Contender("auto", folder, stack).server.url))
        return [_client_row(client, n_rows) for n_rows in (1, 100, 1000, 100_000, 1_000_000)]


def _client_row(client, n_rows):
    labels, repeats = wrk.draw(n_rows), 200 if n_rows <= 1000 else 5
    return {
        "rows": n_rows,
        "update, ms": 1000 * seconds(lambda: client.update("m", *labels), repeats),
        "calibrate, ms": 1000 * seconds(lambda: client.calibrate("m", labels[0]), repeats),
    }
