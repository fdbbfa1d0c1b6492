"""A long mixed load. Any failed request ends it with an error."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks.servers import Contender
from benchmarks.wrk import TOKEN, Load

MIX = [
    Load("calibrate", 1, 16, n_models=1000, keyed=True, prefix="mixed-"),
    Load("calibrate", 1000, 2, n_models=1000, keyed=True, prefix="mixed-"),
    Load("calibrate", 100_000, 1, binary=True, keyed=True, prefix="mixed-"),
    Load("labels", 1, 8, n_models=1000, keyed=True, prefix="mixed-"),
    Load("labels", 1000, 2, keyed=True, prefix="mixed-"),
]


def measure(folder, minutes=10):
    rows = []
    with ExitStack() as stack, ThreadPoolExecutor(len(MIX)) as pool:
        auto = Contender("auto token", folder, stack)
        auto.seed(MIX[0])
        auto.server.http.headers["Authorization"] = f"Bearer {TOKEN}"
        for minute in range(1, minutes + 1):
            runs = [pool.submit(auto.run, load, 60) for load in MIX]
            for path in ("/metrics", "/models", "/models/mixed-0", "/state"):
                time.sleep(5)
                auto.server.http.get(path).raise_for_status()
            n_requests = sum(run.result()["n_requests"] for run in runs)
            rows.append({"minute": minute, "requests": n_requests, "MB": round(auto.memory_mb())})
    return rows
