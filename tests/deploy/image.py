"""The Dockerfile, carried out with no Docker engine: a folder stands for each stage's `/`.

Its own commands run, with their absolute paths moved into that folder. The base image is stood in
for by the same release of Python, which `scripts/install-tools.sh --slow` installs.
"""

import json
import os
import re
import shlex
import shutil
from pathlib import Path
from string import Template

import httpx2

from tests.deploy.manifests import run
from tests.support.processes import ROOT, Process, environment, free_port

IS_ROOT = os.geteuid() == 0
_OWN_PATHS = re.compile(r"(?<![\w.])/(?=(?:src|opt/calibrant|data)\b)")


def instructions():
    text = (ROOT / "docker/Dockerfile").read_text().replace("\\\n", "")
    return re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE)


def from_context(source):
    """A COPY's source, which .dockerignore must let through."""
    admitted = re.findall(r"^!(.*?)/?$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    if source not in admitted:
        raise FileNotFoundError(f".dockerignore keeps {source} from the builder")
    return ROOT / source


class Image:
    """Builds in `folder`, which other users must be able to enter."""

    def __init__(self, folder):
        self.root = folder / "root"
        # Copied, since the image's user may have no way into the checkout.
        python = shutil.copytree(ROOT / ".tools/python", folder / "python", symlinks=True)
        self._base_path = f"{python / 'bin'}{os.pathsep}{os.defpath}"
        self.config = {}
        for name, argument in instructions():
            match name:
                case "FROM":
                    self._start_stage(argument.partition(" AS ")[2])
                case "ENV":
                    self._set(argument)
                case "WORKDIR":
                    self._workdir = Path(self.inside(argument))
                    self._workdir.mkdir()
                case "COPY":
                    self._copy(*argument.split())
                case "RUN":
                    self._build_step(argument)
                case "ENTRYPOINT" | "CMD" | "HEALTHCHECK":
                    self.config[name] = json.loads(argument[argument.index("[") :])
                case "ARG" | "USER" | "VOLUME" | "EXPOSE":
                    self.config[name] = argument
                case _:
                    raise NotImplementedError(name)

    def inside(self, text):
        return _OWN_PATHS.sub(f"{self.root}/", text)

    def command(self, words, variables):
        """A command line that runs `words` as the image's user, with only its environment."""
        user, group = self.config["USER"].split(":")
        drop = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"]
        given = {name: self.inside(value) for name, value in variables.items()}
        pairs = [f"{name}={value}" for name, value in (self.variables | given).items()]
        return [*(drop if IS_ROOT else []), "env", "-i", *pairs, *words]

    def _start_stage(self, name):
        # Stages share one path, as a virtual environment's scripts need.
        if self.root.exists():
            self.root.rename(self.root.with_name(self.config["FROM"]))
        self.root.mkdir()
        self.config["FROM"] = name
        self._workdir, self.variables = self.root, {"PATH": self._base_path}

    def _set(self, argument):
        for name, _, value in (pair.partition("=") for pair in shlex.split(argument)):
            self.variables[name] = Template(self.inside(value)).substitute(self.variables)

    def _copy(self, *words):
        *sources, target = words
        if sources[0].startswith("--from="):
            stage = self.root.with_name(sources.pop(0).removeprefix("--from="))
            sources = [stage / source.lstrip("/") for source in sources]
        else:
            sources = map(from_context, sources)
        target = self._workdir / self.inside(target)
        for source in sources:
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy(source, target)

    def _build_step(self, script):
        if not IS_ROOT:
            script = re.sub(r" -o \d+ -g \d+", "", script)
        # The machine's variables say how it reaches its package index.
        variables = environment(self.variables)
        run("sh", "-c", self.inside(script), cwd=self._workdir, env=variables, umask=0o022)


class Container(Process):
    """The image's start command. `temporary` stands for /tmp."""

    def __init__(self, image, folder, temporary, variables):
        port = free_port()
        self._image = image
        self._variables = variables | {"CALIBRANT_PORT": str(port), "TMPDIR": str(temporary)}
        start = image.config["ENTRYPOINT"] + image.config["CMD"]
        super().__init__(folder, port, image.command(start, self._variables))
        self.url = f"http://127.0.0.1:{port}"

    def answers(self):
        return httpx2.get(f"{self.url}/readyz", trust_env=False).is_success

    def execute(self, *words, **variables):
        """As `docker exec`."""
        return run(*self._image.command(words, self._variables | variables), cwd=self.folder)
