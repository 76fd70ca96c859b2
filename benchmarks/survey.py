"""Time `ballpass survey` from its start to its end, and measure its memory. Linux only.

    python benchmarks/survey.py [ROWS...] [--large]

Each row is one simulated second at 20,480 Hz. Up to 48 points have one every ten minutes, and every
fourth point has a defect in its last third. Each size is also timed with `--report`.
`--large` times 40,000 rows instead, and 2,000 on a Dask cluster of one worker and of two.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import psutil
from distributed import LocalCluster

from ballpass import Bearing
from ballpass_drivers.recordings.wav_writer import write_wav
from ballpass_models.simulator import simulate

BEARING, RPM, RATE_HZ = Bearing.from_geometry(9, 7.94, 39.04), 1797, 20_480
POINTS, FILES, LEAST_ROWS_A_POINT = 48, 60, 20
SIZES, ARCHIVE_ROWS, CLUSTER_ROWS = (40, 4000), 40_000, 2000


def write_recordings(folder: Path) -> None:
    for name, defects in (("sound", ()), ("worn", ("BPFO",))):
        made = simulate(defects, rate_hz=RATE_HZ, seconds=FILES, shaft_hz=RPM / 60, bearing=BEARING)
        for number, second in enumerate(made.reshape(FILES, -1)):
            write_wav(folder / f"{name}-{number}.wav", second, RATE_HZ)


def write_manifest(path: Path, rows: int) -> None:
    points = max(1, min(POINTS, rows // LEAST_ROWS_A_POINT))
    orders = f"{BEARING.bpfi},{BEARING.bpfo},{BEARING.bsf},{BEARING.ftf}"
    lines = ["file,point,time,rpm,bpfi,bpfo,bsf,ftf"]
    for row in range(rows):
        visit, point = divmod(row, points)
        name = "worn" if point % 4 == 0 and row > 2 / 3 * rows else "sound"
        taken = datetime(2026, 1, 1) + timedelta(minutes=10 * visit)
        lines.append(f"{name}-{(visit + point) % FILES}.wav,p{point},{taken},{RPM},{orders}")
    path.write_text("\n".join(lines))


def measure(*arguments: object) -> str:
    began, peak_mb = time.monotonic(), 0.0
    command = [sys.executable, "-m", "ballpass", "survey", *map(str, arguments)]
    survey = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while survey.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [survey, *survey.children(recursive=True)]
            peak_mb = max(peak_mb, sum(process.memory_info().rss for process in family) / 1e6)
        with suppress(psutil.TimeoutExpired):
            survey.wait(0.25)
    if survey.returncode:
        raise subprocess.CalledProcessError(survey.returncode, command)
    return f"{time.monotonic() - began:.1f} s; {peak_mb:.0f} MB with its workers"


def on_clusters(manifest: Path) -> None:
    """Each is first given the job untimed, so that its workers have loaded the libraries."""
    keys = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    for workers in (1, 2):
        with LocalCluster(n_workers=workers, local_directory=manifest.parent, **keys) as cluster:
            for rows in (CLUSTER_ROWS // 5, CLUSTER_ROWS):
                write_manifest(manifest, rows)
                took = measure(manifest, "--json", "--scheduler", cluster.scheduler_address)
        print(f"{rows:,} rows, a cluster of {workers}: {took.partition(';')[0]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", type=int, default=SIZES)
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_recordings(Path(folder))
        manifest, report = Path(folder, "manifest.csv"), Path(folder, "survey.html")
        for rows in [ARCHIVE_ROWS] if options.large else options.rows:
            write_manifest(manifest, rows)
            print(f"{rows:,} rows, --json: {measure(manifest, '--json')}", flush=True)
            if not options.large:
                print(f"{rows:,} rows, --report: {measure(manifest, '--report', report)}")
        if options.large:
            on_clusters(manifest)


if __name__ == "__main__":
    main()
