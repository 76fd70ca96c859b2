"""Rewrites constraints.txt with the newest versions that resolve together."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
NOT_FOR_A_PLANT = {"demo", "dev"}


def main() -> None:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = ",".join(project["optional-dependencies"].keys() - NOT_FOR_A_PLANT)
    resolve = ["install", "--quiet", "--dry-run", "--ignore-installed", "--report", "-"]
    report = subprocess.check_output(
        [sys.executable, "-m", "pip", *resolve, f"{CHECKOUT}[{extras}]"]
    )
    found = (entry["metadata"] for entry in json.loads(report)["install"])
    pins = sorted(
        f"{m['name'].lower()}=={m['version']}\n" for m in found if m["name"] != "ballpass"
    )
    header = "# The versions that install.sh installs. Written by `make pins` on Python 3.11.\n"
    (CHECKOUT / "deploy" / "constraints.txt").write_text(header + "".join(pins))


if __name__ == "__main__":
    main()
