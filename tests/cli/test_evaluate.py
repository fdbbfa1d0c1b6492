import json

import pytest

from tests.evaluation.made_up import overconfident, save
from tests.support.processes import run_cli


@pytest.fixture
def file(tmp_path):
    return save(tmp_path / "log.csv", overconfident(800))


def evaluate(file, *flags):
    out = file.with_name("out.json")
    done = run_cli("evaluate", file, "--batch-size", 80, "--json", out, *flags)
    return done, json.loads(out.read_text())


def test_the_printed_body_creates_a_model(tmp_path, service, model):
    log = overconfident(800)
    log["[red]chance"] = log.pop("probability")
    file, page = save(tmp_path / "log.csv", log), tmp_path / "out.html"
    done, found = evaluate(file, "--probability", "[red]chance", "--delay", "2d", "--report", page)
    assert (done.returncode, done.stderr) == (0, "")
    assert "'[red]chance'" in done.stdout
    assert found["verdict"]["headline"] in done.stdout
    assert found["verdict"]["headline"] in page.read_text()
    assert (found["n_rows"], set(found["raw"])) == (800, {"brier", "log_loss"})
    assert found["selected"] == found["candidates"][0]
    (body,) = (json.loads(line) for line in done.stdout.splitlines() if '"method"' in line)
    created = service.http.put(f"/models/{model}", json=body).json()
    assert body.items() <= created["parameters"].items()


def test_a_zero_byte_budget_selects_raw(file):
    done, found = evaluate(file, "--max-state-bytes", 0)
    assert (done.returncode, found["selected"]["name"]) == (0, "raw")


def test_an_impossible_budget_selects_nothing(file):
    done, found = evaluate(file, "--max-predict-ms", 0)
    assert (done.returncode, found["selected"]) == (1, None)
    assert "No candidate fits" in done.stdout
    assert len(found["candidates"]) > 100


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--max-state-bytes", "-1"], "--max-state-bytes: must be a number, zero or more"),
        (["--json", "log.csv"], "--json: would overwrite"),
        (["--json", "out", "--report", "./out"], "would overwrite"),
        (["--report", "absent/out.html"], "--report: cannot write"),
    ],
)
def test_bad_flags_exit_with_2_and_touch_nothing(file, flags, message):
    before = file.read_bytes()
    done = run_cli("evaluate", file, *flags, cwd=file.parent)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], before)
