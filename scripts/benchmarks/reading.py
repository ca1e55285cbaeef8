"""Time the readers alone, from bytes to batches, on simulated flows in each text form.

python scripts/bench.py reading -- [ROWS]
"""

import sys
import tempfile
import time
import timeit
from pathlib import Path

import pandas as pd

from jaxids.data import simulate, sources

rows = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
sample = simulate(20_000, seed=0).astype({"time": str})
repeats = max(1, rows // len(sample))
names = sample.columns
forms = {
    "csv": (",".join(names) + "\n", sample.to_csv(index=False, header=False)),
    "quoted csv": (",".join(names) + "\n", sample.to_csv(index=False, header=False, quoting=1)),
    "zeek": (
        "\t".join(["#fields", *names]) + "\n",
        sample.to_csv(index=False, header=False, sep="\t"),
    ),
    "json": ("", sample.to_json(orient="records", lines=True)),
}


def drain(source: Path | pd.DataFrame) -> None:
    for _ in sources.batches(source):
        pass


with tempfile.TemporaryDirectory() as folder:
    for form, (header, body) in forms.items():
        path = Path(folder, "flows")
        path.write_text(header + body * repeats)
        wall, cpu = time.perf_counter(), time.process_time()
        drain(path)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{form:12}{repeats * len(sample):,} rows in {wall:.2f} s ({cpu:.2f} s of CPU)")

one = simulate(1, seed=0)
best = min(timeit.repeat(lambda: drain(one), number=10, repeat=200)) / 10
print(f"{'DataFrame':12}1 row in {best * 1e6:.0f} µs")
