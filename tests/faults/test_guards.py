"""The fault suite has teeth: it fails on a copy of the package that lacks a guard."""

import shutil

import pytest

from tests.faults import scenarios
from tests.support.processes import ROOT
from tests.support.traffic import Miscounted

pytestmark = pytest.mark.slow

GUARDS = {
    "compare-and-set": (scenarios.racing_writers, "commit.lua", "current ~= expected", "false"),
    "marker": (
        scenarios.dropped_replies,
        "commit.lua",
        "redis.call('GET', marker) == token",
        "false",
    ),
    "WAIT": (scenarios.planned_failover, "node.py", "needed = quorum.needed", "needed = 0"),
}


@pytest.mark.parametrize(("scenario", "file", "guard", "nothing"), GUARDS.values(), ids=GUARDS)
def test_labels_are_miscounted_without(tmp_path, scenario, file, guard, nothing):
    package = shutil.copytree(ROOT / "app/calibrant", tmp_path / "copy/calibrant")
    source = package / "stores/redis" / file
    assert source.read_text().count(guard) == 1
    source.write_text(source.read_text().replace(guard, nothing))

    def try_a_few_times():
        # A fault has to meet a write at the wrong moment.
        for attempt in range(4):
            scenario(tmp_path / str(attempt), env={"PYTHONPATH": str(package.parent)})

    with pytest.raises(Miscounted) as caught:
        try_a_few_times()
    print(caught.value)
