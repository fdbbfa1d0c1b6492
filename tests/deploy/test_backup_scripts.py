"""The scripts of the chart's backup and restore jobs, against a real server."""

import os
import sys
from pathlib import Path

import pytest

from calibrant import Client
from tests.deploy.manifests import CHART, run
from tests.support.processes import Service, environment

OLD = [f"calibrant-2020010{day}T000000Z.ndjson" for day in (1, 2, 3)]


@pytest.fixture
def server(tmp_path):
    with Service(tmp_path / "server") as running:
        yield running


@pytest.fixture
def volume(tmp_path):
    folder = tmp_path / "backups"
    folder.mkdir()
    for name in OLD:
        (folder / name).write_text("an earlier copy")
    return folder


def copies(volume):
    return sorted(path.name for path in volume.glob("*.ndjson"))


def job(name, server, volume, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    given = {"PATH": path, "CALIBRANT_URL": server.url, "KEEP": "2", **variables}
    return run("sh", CHART / f"files/{name}.sh", cwd=volume, env=environment(given))


def test_only_a_whole_backup_with_models_pushes_out_old_copies(server, volume):
    job("backup", server, volume)
    assert copies(volume) == OLD

    server.http.put("/models/fraud", json={}).raise_for_status()
    with pytest.raises(RuntimeError):
        job("backup", server, volume, CALIBRANT_URL=f"{server.url}/elsewhere")
    assert copies(volume) == OLD

    job("backup", server, volume)
    kept, new = copies(volume)
    assert kept == OLD[-1]
    assert '"fraud"' in (volume / new).read_text()


def test_a_restore_takes_the_newest_copy_and_overwrites_labels_only_by_force(server, volume):
    with Client(server.url) as client:
        client.update("fraud", [0.9], [1], prediction_times=0)
        job("backup", server, volume)
        client.update("fraud", [0.9], [0], prediction_times=60)

        with pytest.raises(RuntimeError, match="labels that the backup lacks"):
            job("restore", server, volume, FORCE="false")
        with pytest.raises(RuntimeError, match="no copy named yesterday"):
            job("restore", server, volume, FILE="yesterday", FORCE="true")
        assert client.describe("fraud")["n_observations"] == 2

        job("restore", server, volume, FORCE="true")
        assert client.describe("fraud")["n_observations"] == 1
