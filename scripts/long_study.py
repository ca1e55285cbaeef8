"""Runs a study whose networks have many widths, and watches its memory and memory maps (Linux).

Every width is compiled anew. The networks and the simulated data are tiny, so that nearly all of
the time goes into what could pile up. The compilation cache starts empty.

    python scripts/long_study.py [--widths 250] [--seeds 4]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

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
    parser.add_argument("--widths", type=int, default=250)
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, widths = Path(temporary), list(range(1, options.widths + 1))
        flows = jaxids.simulate(200, 0)[["duration", "bytes_sent", "recent_flows", "label"]]
        flows.to_csv(folder / "flows.csv", index=False)
        (folder / "long.toml").write_text(STUDY.format(seeds=options.seeds, widths=widths))
        with subprocess.Popen(
            [
                sys.executable,
                "-m",
                "jaxids",
                "study",
                folder / "long.toml",
                "--out",
                folder / "out",
            ],
            env=os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as study:
            print("runs  most maps  most MiB  (since the line before)")
            recent = []
            for line in study.stderr or ():
                if not (progress := re.match(r"\[(\d+)/(\d+)\]", line)):
                    print(line, end="", file=sys.stderr)
                    continue
                recent.append(footprint(study.pid))
                if len(recent) == 100 or progress[1] == progress[2]:
                    maps, memory = map(max, zip(*recent, strict=True))
                    print(f"{progress[1]:>4}  {maps:>9,}  {memory:>8,}", flush=True)
                    recent = []
        stored = len(list(folder.glob("out/runs/*.json")))
        has_report = (folder / "out/report.html").exists()
    print(f"exit status {study.returncode}; {stored:,} runs stored; report written: {has_report}")
    sys.exit(study.returncode)


if __name__ == "__main__":
    main()
