"""No acknowledged label is lost or counted twice. Leaving a Traffic block runs the audit."""

import signal

import pytest

from tests.faults import scenarios
from tests.support.processes import RedisServer, wait_until
from tests.support.traffic import Traffic, two_services


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture
def services(tmp_path, redis):
    with two_services(tmp_path, redis.url) as running:
        yield running


def kill_each_in_turn(services, how):
    with Traffic(services) as traffic:
        for victim in services:
            victim.stop(how)
            traffic.flow()
            victim.start()
    assert traffic.refusals
    return traffic


def test_a_killed_service(services):
    kill_each_in_turn(services, signal.SIGKILL)


def test_a_terminated_service_finishes_what_it_has_begun(services):
    kill_each_in_turn(services, signal.SIGTERM)
    for service in services:
        assert '"stopped"' in service.log
        assert "error" not in service.log


def test_a_killed_service_on_sqlite(tmp_path):
    with two_services(tmp_path, "sqlite:///shared.db") as services:
        kill_each_in_turn(services, signal.SIGKILL)


def test_a_killed_redis(services, redis):
    with Traffic(services) as traffic:
        for _ in range(3):
            redis.stop(signal.SIGKILL)
            redis.start()
            traffic.flow()


def test_dropped_replies(tmp_path):
    scenarios.dropped_replies(tmp_path)


def test_flushed_scripts(services, redis):
    with Traffic(services) as traffic:
        for _ in range(5):
            redis.client.script_flush()
            traffic.flow(2)
    assert not traffic.refusals


def test_redis_out_of_memory(services, redis):
    with Traffic(services) as traffic:
        redis.client.config_set("maxmemory", 1)
        wait_until(lambda: len(traffic.refusals) > 20)
        answer = services[0].http.post("/calibrate", json={"model": "ads", "probabilities": [0.5]})
        redis.client.config_set("maxmemory", 0)
    assert answer.json()["status"] == "calibrated"
    assert all("maxmemory" in cause and "Nothing was stored" in cause for cause in traffic.refusals)
