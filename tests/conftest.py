import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from tests.support.processes import ROOT, RedisServer, Service

os.environ["PATH"] = os.pathsep.join((str(ROOT / ".tools" / "bin"), os.environ["PATH"]))

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A server with the default settings, which tests share by using names of their own."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as running:
        yield running


@pytest.fixture(scope="session")
def redis_service(tmp_path_factory, redis_server):
    with Service(tmp_path_factory.mktemp("service"), "--store", redis_server.url) as running:
        yield running


@pytest.fixture(params=["service", "redis_service"], ids=["sqlite", "redis"])
def either_service(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def model():
    return f"m-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def anyio_backend():
    return "asyncio"
