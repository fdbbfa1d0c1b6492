"""Real processes on loopback: Redis, the service and the command line."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

ROOT = Path(__file__).parents[2]
CALIBRANT = (sys.executable, "-m", "calibrant")
DURABLE = ("--appendonly", "yes", "--appendfsync", "always", "--save", "")


def free_port():
    """From below the ephemeral range, so that no connection takes it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(12_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def wait_until(condition, seconds=60, ignoring=()):
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
            cause = None
        except ignoring as error:
            cause = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s: {condition}") from cause
        time.sleep(0.02)


def environment(extra=None):
    """The developer's own CALIBRANT_* settings must not point a test at a real store."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("CALIBRANT_")}
    return kept | (extra or {})


def run_cli(*arguments, env=None, **options):
    return subprocess.run(
        [*CALIBRANT, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=environment(env),
        timeout=180,
        **options,
    )


class Process:
    """Runs `command` in `folder` until the block ends. It can be killed and started again."""

    def __init__(self, folder, port, command, env=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = port
        self.command = list(map(str, command))
        self._env = environment(env)
        self._log = self.folder / f"{port}.log"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self._env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            wait_until(self._started, ignoring=(httpx2.TransportError, redis.ConnectionError))
        except BaseException:
            self.stop(signal.SIGKILL)
            raise
        return self

    def stop(self, how=signal.SIGTERM):
        """Signals its children too. Returns the exit code."""
        self.signal(how)
        return self.process.wait(60)

    def signal(self, how):
        if self.process.poll() is None:
            os.killpg(self.process.pid, how)

    def _started(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.command} ended:\n{self.log}")
        return self.answers()

    def answers(self):
        raise NotImplementedError


class RedisServer(Process):
    def __init__(self, folder, *flags, program="redis-server", config=None):
        port = free_port()
        start = [program] if config is None else [program, config]
        settings = ("--port", port, "--bind", "127.0.0.1", *DURABLE, *flags)
        super().__init__(Path(folder) / f"redis-{port}", port, [*start, *settings])
        self.url = f"redis://127.0.0.1:{port}"
        self.client = redis.Redis("127.0.0.1", port, protocol=2, retry=Retry(NoBackoff(), 0))

    def __exit__(self, *_):
        self.client.close()
        super().__exit__()

    def answers(self):
        return self.client.ping()


class Service(Process):
    """`calibrant serve`, by default on a SQLite file in `folder`."""

    def __init__(self, folder, *flags, env=None, program=CALIBRANT):
        port = free_port()
        super().__init__(folder, port, [*program, "serve", "--port", port, *flags], env)
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx2.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)

    def __exit__(self, *_):
        self.http.close()
        # Asked first, so that a supervisor removes its temporary files.
        self.signal(signal.SIGCONT)
        self.stop()

    def answers(self):
        return self.http.get("/healthz").is_success
