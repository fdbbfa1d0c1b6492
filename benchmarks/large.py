"""Requests at the row limit: their time and memory, and what they cost the single forecasts."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from http.client import HTTPConnection
from statistics import median

import numpy as np

from benchmarks import wrk
from benchmarks.servers import Contender


def measure(folder):
    rows = []
    for route, binary in itertools.product(("calibrate", "labels"), (True, False)):
        load = wrk.Load(route, 1_000_000, 1, binary=binary)
        with ExitStack() as stack:
            auto = Contender("auto", folder, stack)
            auto.seed(load)
            idle = auto.memory_mb(peak=True)
            row = {"request": f"/{route}, {'binary' if binary else 'JSON'}"}
            for size, n_rows in (("100k", 100_000), ("1M", 1_000_000)):
                send = sender(auto, replace(load, n_rows=n_rows))
                row[f"{size}, ms"] = 1000 * median(send() for _ in range(5))
                row[f"{size}, +MB"] = round(auto.memory_mb(peak=True) - idle)
            waits = _single_forecasts_beside(auto, load)
            row["others' p99, ms"], row["others' worst, ms"] = np.percentile(waits, [99, 100])
            with ThreadPoolExecutor(64) as pool:
                for done in [pool.submit(send) for _ in range(64)]:
                    done.result()
            rows.append(row | {"64 at once, +MB": round(auto.memory_mb(peak=True) - idle)})
    return rows


def sender(contender, load):
    """A function that makes the request and returns the seconds that it took."""
    contender.seed(load)
    path, head, rows, kind = wrk.template(load)
    fields = (f"{load.models}0", wrk.EPOCH)
    path, body = (path % fields, rows) if load.binary else (path, (head % fields).encode() + rows)

    def send():
        started = time.perf_counter()
        with closing(HTTPConnection("127.0.0.1", contender.server.port)) as connection:
            connection.request("POST", path, body, {"Content-Type": kind})
            response = connection.getresponse()
            answer = response.read()
        if response.status != 200:
            raise RuntimeError(answer)
        return time.perf_counter() - started

    return send


def _single_forecasts_beside(contender, load, seconds=8):
    """One is due every 10 ms and is timed from then, so a stall counts for all that it delays."""
    send, waits = sender(contender, wrk.Load("calibrate", 1, 1)), []

    def late_by_ms(due):
        send()
        return 1000 * (time.perf_counter() - due)

    with ThreadPoolExecutor(100) as pool:
        large = pool.submit(contender.run, load, seconds + 2)
        for due in time.perf_counter() + 1.5 + np.arange(0, seconds, 0.01):
            time.sleep(max(due - time.perf_counter(), 0))
            waits.append(pool.submit(late_by_ms, due))
        large.result()
    return [wait.result() for wait in waits]
