"""Run Elec2, the controlled streams and the resource sweep, and write docs/evidence.md."""

import argparse
import hashlib
import os
import platform
from pathlib import Path

import orjson
from jinja2 import Environment, StrictUndefined

from benchmarks.evidence import controlled, elec2, plots, resources
from calibrant.evaluation.provenance import provenance

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evidence", description=__doc__)
    parser.add_argument("--elec2", type=Path, help="the ARFF file; by default it is downloaded")
    parser.add_argument(
        "--out", type=Path, default=ROOT / "docs", help="where evidence.md and evidence/ go"
    )
    arguments = parser.parse_args()
    data = elec2.load(arguments.elec2)
    folder = arguments.out / "evidence"
    folder.mkdir(parents=True, exist_ok=True)

    parts = {
        "elec2": lambda: elec2.run(data),
        "controlled": controlled.run,
        "resources": resources.run,
    }
    made_by = _made_by()
    results = {}
    for name, run in parts.items():
        print(f"Running {name}", flush=True)
        results[name] = {"provenance": made_by} | run()
    plots.draw(results, folder)
    for name, result in results.items():
        options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
        (folder / f"{name}.json").write_bytes(orjson.dumps(result, option=options))
    page = arguments.out / "evidence.md"
    page.write_text(_render(results, made_by), encoding="utf-8")
    print(f"Wrote {page} and {folder}")


def _made_by():
    files = (*sorted(HERE.glob("*.py")), ROOT / "requirements" / "dev.txt")
    return provenance() | {
        "benchmark_and_pins_sha256": hashlib.sha256(
            b"".join(map(Path.read_bytes, files))
        ).hexdigest(),
        "machine": f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores",
    }


def _render(results, made_by):
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["f"] = format
    template = environment.from_string((HERE / "page.md.jinja").read_text("utf-8"))
    measured = {each["name"]: each for each in results["elec2"]["report"]["candidates"]}
    finalists = [each | measured[each["name"]] for each in results["elec2"]["finalists"]]
    finalists.sort(key=lambda each: each["final"]["brier"])
    return template.render(**results, finalists=finalists, made_by=made_by)


if __name__ == "__main__":
    main()
