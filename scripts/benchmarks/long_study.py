"""Runs a study whose networks have many widths, and watches its memory and memory maps (Linux).

Each width needs five programs, so 50 widths need more than a study holds at once. The widths take
turns within each seed, and so every run loads its programs anew: compiled in the first seed, and
from the compilation cache, which starts empty, in the others. The networks and the simulated data
are tiny, so that nearly all of the time goes into what could pile up.

    python scripts/bench.py long-study -- [--widths 50] [--seeds 20]
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark import header, row

STUDY = """
seeds = {seeds}
evaluations = 8
plot = ["rnn-gd, hidden 1"]

[[data]]
source = "flows.csv"

[[methods]]
config = "rnn-gd"
set.model = "mlp"
grid.model.hidden = {widths}
"""


def footprint(pid: int) -> tuple[int, int]:
    """A process's memory maps, and its resident MiB."""
    maps = Path(f"/proc/{pid}/maps").read_bytes().count(b"\n")
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return maps, pages * os.sysconf("SC_PAGE_SIZE") >> 20


def main() -> None:
    import jaxids

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, widths = Path(temporary), list(range(1, options.widths + 1))
        flows = jaxids.simulate(200, 0)[["duration", "bytes_sent", "recent_flows", "label"]]
        flows.to_csv(folder / "flows.csv", index=False)
        (folder / "long.toml").write_text(STUDY.format(seeds=options.seeds, widths=widths))
        with subprocess.Popen(
            [sys.executable, "-m", "jaxids", "study", "long.toml", "--out", "out", "--workers=1"],
            cwd=folder,
            env=os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as study:
            header("runs", "most maps since the line before", "most MiB")
            recent = []
            for line in study.stderr:
                if not (progress := re.match(r"\[(\d+)/(\d+)\]", line)):
                    print(line, end="", file=sys.stderr)
                    continue
                recent.append(footprint(study.pid))
                if len(recent) == 100 or progress[1] == progress[2]:
                    maps, memory = map(max, zip(*recent, strict=True))
                    row(progress[1], f"{maps:,}", f"{memory:,}")
                    recent = []
        stored = len(list(folder.glob("out/runs/*.json")))
        has_report = (folder / "out/report.html").exists()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"\npeak {usage.ru_maxrss >> 10:,} MiB; {usage.ru_utime + usage.ru_stime:,.0f} CPU s")
    print(f"exit status {study.returncode}; {stored:,} runs stored; report written: {has_report}")
    sys.exit(study.returncode)


if __name__ == "__main__":
    main()
