"""What Helm and Compose make of the files under deploy/ and docker/."""

import base64
import json
import os
import re
import subprocess

import yaml

from tests.support.processes import ROOT

CHART = ROOT / "deploy/chart"
SQLITE = ("store.type=sqlite", "replicas=1")


def run(*command, **options):
    """The command's output. A failure raises, with what the command printed."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout


def helm(verb, *values, release="calibrant"):
    arguments = ["--strict"] if verb == "lint" else [release]
    return run("helm", verb, *arguments, CHART, *(f"--set={value}" for value in values))


def render(*values, **options):
    """The chart's objects, by kind and component."""
    documents = filter(None, yaml.safe_load_all(helm("template", *values, **options)))
    return {
        (each["kind"], each["metadata"]["labels"]["app.kubernetes.io/component"]): each
        for each in documents
    }


def pod(workload):
    return workload["spec"].get("jobTemplate", workload)["spec"]["template"]["spec"]


def secrets(objects):
    data = objects["Secret", "server"]["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def as_kubelet_runs(workload, secret):
    """The container's command and environment, with Secrets and $(NAME) filled in."""
    (container,) = pod(workload)["containers"]
    environment = {}

    def expand(text):
        return re.sub(
            r"\$\$|\$\((\w+)\)", lambda found: environment[found[1]] if found[1] else "$", text
        )

    for variable in container["env"]:
        environment[variable["name"]] = (
            expand(variable["value"])
            if "value" in variable
            else secret[variable["valueFrom"]["secretKeyRef"]["key"]]
        )
    command = container.get("command", []) + container.get("args", [])
    return [expand(word) for word in command], environment


def compose(*overlays, **variables):
    """The Compose project, for a shell that has only these variables."""
    files = [f"--file={ROOT / 'docker' / name}" for name in ("compose.yaml", *overlays)]
    environment = {"PATH": os.environ["PATH"], **variables}
    return json.loads(run("docker-compose", *files, "config", "--format=json", env=environment))
