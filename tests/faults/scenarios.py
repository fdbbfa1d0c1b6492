"""Faults under traffic that are run twice: as shipped, and with their guard taken out."""

from tests.support.processes import RedisServer, wait_until
from tests.support.topologies import LossyProxy, Sentinels, role
from tests.support.traffic import Traffic, two_services


def racing_writers(folder, **options):
    with (
        RedisServer(folder) as redis,
        two_services(folder, redis.url, **options) as services,
        Traffic(services) as traffic,
    ):
        traffic.flow(50)


def dropped_replies(folder, **options):
    with (
        RedisServer(folder) as redis,
        LossyProxy(redis.port) as proxy,
        two_services(folder, f"redis://127.0.0.1:{proxy.port}", **options) as services,
        Traffic(services) as traffic,
    ):
        proxy.every = 4
        wait_until(lambda: proxy.n_dropped >= 60)
        proxy.every = 0
    assert not traffic.refusals, "the service settles a lost reply by itself"


def planned_failover(folder, **options):
    with (
        Sentinels(folder) as sentinels,
        two_services(folder, sentinels.url, **options) as services,
        Traffic(services),
    ):
        deposed = sentinels.primary
        sentinels.fail_over()
        # Only now does it throw away what it alone had accepted.
        wait_until(lambda: role(deposed) == "slave", ignoring=Exception)
