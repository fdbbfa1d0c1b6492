"""Each way of installing gives a server that works, away from the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.support.calls import forecast, label
from tests.support.processes import ROOT, Service

pytestmark = pytest.mark.slow


@pytest.fixture
def clone(tmp_path):
    """A repository of the working tree's files, so that uncommitted changes are tested too."""
    folder = tmp_path / "clone"
    for name in ("app", "requirements"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "Makefile", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for step in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "--message", "Test")):
        subprocess.run([*git, *step], check=True, capture_output=True)
    return folder


def check_serves(service):
    with service:
        label(service, "m")
        assert forecast(service, "m").json()["status"] == "calibrated"
        for path in ("/", "/docs", "/assets/main.js", "/assets/plotly.min.js", "/metrics"):
            assert service.http.get(path).is_success, path


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip(tmp_path, clone, redis_server, source):
    target = f"git+file://{clone}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "hatchling", "build"], cwd=clone, check=True)
        (target,) = clone.glob("dist/*.whl")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs = tmp_path / "venv/bin"
    pins = ROOT / "requirements/serve.txt"
    subprocess.run([programs / "pip", "install", "--quiet", "-c", pins, target], check=True)
    shutil.rmtree(clone)
    flags = ("--store", redis_server.url, "--key-prefix", source)
    check_serves(Service(tmp_path, *flags, program=[programs / "calibrant"]))

    (tmp_path / "log.csv").write_text("probability,outcome\n0.5,1\n")
    command = [programs / "calibrant", "evaluate", "log.csv"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "pip install '.[evaluate]'" in result.stderr) == (1, True)


def test_make_run(clone):
    make = ["make", f"PYTHON={sys.executable}"]
    subprocess.run([*make, ".venv/serve.installed"], cwd=clone, check=True)
    service = Service(clone)
    service.command = [*make, "run", f"ARGS=--port {service.port}"]
    check_serves(service)
