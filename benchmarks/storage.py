"""What a model and an idempotency key take in Redis, and a model in a worker's cache."""

from contextlib import ExitStack

from benchmarks.servers import METHODS, Contender
from benchmarks.wrk import Load

N_MODELS = 5000


def measure(folder):
    return [_row(folder, method) for method in METHODS]


def _row(folder, method):
    def used():
        return server.redis.client.info("memory")["used_memory"]

    with ExitStack() as stack:
        server = Contender(method, folder, stack)
        reads = Load("calibrate", 1, 64, n_models=N_MODELS)
        empty = used()
        server.seed(reads)
        in_redis, idle_mb = used() - empty, server.memory_mb()
        server.run(reads, 8)
        cached_mb, before = server.memory_mb() - idle_mb, used()
        n_keys = server.run(Load("labels", 1, 64, keyed=True), 8)["n_requests"]
        return {
            "method": method,
            "a model in Redis, kB": in_redis / N_MODELS / 1000,
            "a cached model, kB": 1000 * cached_mb / N_MODELS,
            "a key in Redis, bytes": round((used() - before) / n_keys),
        }
