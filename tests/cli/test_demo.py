import re

from tests.support.processes import Service, run_cli


def errors_over_all_days(output):
    (line,) = [line for line in output.splitlines() if line.strip().startswith("All")]
    return [(float(raw), float(after)) for raw, after in re.findall(r"(\S+) -> (\S+)", line)]


def test_it_starts_its_own_server_and_leaves_nothing_behind(tmp_path):
    settings = {"CALIBRANT_STORE": f"sqlite:///{tmp_path}/real.db", "TMPDIR": str(tmp_path)}
    result = run_cli("demo", env=settings, cwd=tmp_path)

    assert result.returncode == 0, result.stderr
    distance, brier, log_loss = errors_over_all_days(result.stdout)
    assert distance[1] < distance[0] / 4
    assert brier[1] < brier[0]
    assert log_loss[1] < log_loss[0]
    assert not list(tmp_path.iterdir())


def test_it_runs_against_a_server_that_wants_a_token_and_created_models(tmp_path):
    with Service(tmp_path, "--require-models", env={"CALIBRANT_ADMIN_TOKEN": "a" * 32}) as service:
        refused = run_cli("demo", "--url", service.url)
        result = run_cli("demo", "--url", service.url, "--token", "a" * 32)
        listed = service.http.get("/models", headers={"Authorization": f"Bearer {'a' * 32}"})

    assert refused.returncode == 1
    assert "token" in refused.stderr
    assert result.returncode == 0, result.stderr
    (model,) = listed.json()["models"]
    assert model["model"] in result.stdout
    assert model["n_observations"] > 28_000
