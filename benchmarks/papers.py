"""Repeat both papers' protocols, and print their tables beside ours, as Markdown.

python benchmarks/papers.py [motor] [fault-simulator] [acoustic] [--recordings FOLDER] [--write]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
from pathlib import Path

import papers_bayesian
from papers_concurrent import FAULT_SIMULATOR, MOTOR, repeat

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/explanation/papers-results.md"
TITLES = {
    "motor": "One-versus-all: the motor",
    "fault-simulator": "One-versus-all: the fault simulator",
    "acoustic": "Bayesian one-against-all: acoustic emission",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(TITLES))
    parser.add_argument(
        "--recordings",
        type=Path,
        default=ROOT.parent / "shared/recordings",
        help="holds a folder for each real rig, with a manifest.csv that has a split column",
    )
    parser.add_argument("--write", action="store_true", help=f"put the tables in {PAGE.name}")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(TITLES):
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(TITLES)}")
    experiments = {
        "motor": repeat(MOTOR, arguments.recordings),
        "fault-simulator": repeat(FAULT_SIMULATOR, arguments.recordings),
        "acoustic": papers_bayesian.repeat(),
    }
    for part in arguments.parts or TITLES:
        print(f"## {TITLES[part]}\n", flush=True)
        text = "\n\n".join(experiments[part])
        print(f"{text}\n", flush=True)
        if arguments.write:
            start, end = f"<!-- tables: {part} -->", "<!-- end of tables -->"
            before, _, rest = PAGE.read_text().partition(start)
            PAGE.write_text(f"{before}{start}\n\n{text}\n\n{rest[rest.index(end) :]}")


if __name__ == "__main__":
    main()
