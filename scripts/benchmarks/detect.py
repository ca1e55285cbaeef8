"""`jaxids detect` on a Zeek conn log, against a Polars and LightGBM script that writes its alerts.

    pip install polars lightgbm
    python scripts/bench.py detect -- [--rows 3000000] [--repeats 2] [--folder DIR]

The log is simulated: successive days of one network with its attacks, in Zeek's tab form and as
JSON Lines. Both detectors learn from an earlier day, and set their thresholds for 1% false alarms.
Each program is timed as a whole process, and the best of its runs counts. Every program first runs
once on a short log, so jaxids finds its compiled code in the cache, as it does from its second use.
"""

import argparse
import compileall
import json
import tempfile
from pathlib import Path

from benchmark import command, header, in_new_process, row

HOSTS = 200  # about 300,000 flows a day
SHORT_ROWS = 100_000
FORMS = {"tabs": "log", "JSON Lines": "json"}
MODES = {
    "flow alerts alone": ("--alerts-only", "--reasons", "0"),
    "with incidents and reasons": (),
}
ENDPOINTS = ["ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto"]
CATEGORIES = ["proto", "service", "conn_state", "history", "local_orig", "local_resp"]
NUMBERS = ["id.resp_p", "duration", "orig_bytes", "resp_bytes", "missed_bytes"]
NUMBERS += ["orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"]


def conn_log(day):
    """One simulated day under Zeek's names, with its labels."""
    import numpy as np
    import polars as pl

    import jaxids

    flows = pl.from_pandas(jaxids.simulate_network(HOSTS, first_day=day))
    random = np.random.default_rng(day)
    letters = np.frombuffer(b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", "S1")
    uids = random.choice(letters, (len(flows), 17)).view("S17").ravel()
    histories = ["ShADadFf", "ShADadfF", "ShADdaFf", "ShADadfR", "ShADadtFf", "ShADTadFf"]
    is_answered, is_udp = pl.col("state") == "SF", pl.col("proto") == "udp"
    return flows.select(
        ts=pl.col("time").dt.epoch("us") / 1e6,
        uid="C" + pl.lit(pl.Series(uids).cast(pl.String)),
        **{"id.orig_h": "src_ip", "id.orig_p": "src_port"},
        **{"id.resp_h": "dest_ip", "id.resp_p": "dest_port"},
        proto="proto",
        service=pl.col("service").replace("-", None),
        duration=pl.when(is_answered).then("duration"),
        orig_bytes=pl.when(is_answered).then(pl.col("bytes_sent") - 52 * pl.col("packets_sent")),
        resp_bytes=pl.when(is_answered).then(
            pl.col("bytes_received") - 52 * pl.col("packets_received")
        ),
        conn_state="state",
        local_orig=pl.col("src_ip").str.starts_with("10."),
        local_resp=pl.col("dest_ip").str.starts_with("10."),
        missed_bytes=pl.lit(0),
        history=pl.when(is_udp)
        .then(pl.lit("Dd"))
        .when(is_answered)
        .then(pl.Series(random.choice(histories, len(flows))))
        .otherwise(pl.lit("S")),
        orig_pkts="packets_sent",
        orig_ip_bytes="bytes_sent",
        resp_pkts="packets_received",
        resp_ip_bytes="bytes_received",
        label="label",
    )


def write(log, stem):
    """Add flows to STEM.log and STEM.json, as Zeek writes them: JSON leaves unset keys out."""
    import polars as pl

    flags = pl.col(pl.Boolean).replace_strict({True: "T", False: "F"})
    with stem.with_suffix(".log").open("ab") as file:
        if not file.tell():
            names = "\t".join(log.columns)
            file.write(f"#separator \\x09\n#path\tconn\n#fields\t{names}\n".encode())
        log.with_columns(flags).write_csv(
            file, include_header=False, separator="\t", null_value="-", float_precision=6
        )
    records = pl.struct(pl.all()).struct.json_encode().str.replace_all(r'"\w+":null,', "")
    with stem.with_suffix(".json").open("ab") as file:
        log.select(records).write_csv(file, include_header=False, quote_style="never")


def encoded(flows, categories):
    import polars as pl

    codes = [
        pl.col(name).cast(pl.Enum(known), strict=False).to_physical()
        for name, known in categories.items()
    ]
    return flows.select(*codes, *NUMBERS).cast(pl.Float32).to_numpy(order="c")


def read(path, columns):
    import polars as pl

    types = dict.fromkeys(columns, pl.String) | dict.fromkeys(["ts", *NUMBERS], pl.Float64)
    types["id.orig_p"] = pl.Int32
    if path.suffix == ".json":
        flags = dict.fromkeys(["local_orig", "local_resp"], pl.Boolean)
        letter = pl.when(pl.col(*flags)).then(pl.lit("T")).otherwise(pl.lit("F")).name.keep()
        return pl.read_ndjson(path, schema=types | flags).with_columns(letter)
    return pl.read_csv(
        path,
        separator="\t",
        has_header=False,
        comment_prefix="#",  # a real log also has such lines at its end, and where it was joined
        null_values="-",
        quote_char=None,
        schema=types,
    )


def prepare(folder, rows):
    """In a process of its own, since a child's peak memory counts that of its parent."""
    import lightgbm
    import numpy as np

    import jaxids

    folder, baseline = Path(folder), conn_log(0)
    write(baseline, folder / "baseline")
    jaxids.train(folder / "baseline.log").save(folder / "detector")

    flows = read(folder / "baseline.log", baseline.columns)
    categories = {name: flows[name].drop_nulls().unique().sort().to_list() for name in CATEGORIES}
    x, attack = encoded(flows, categories), (flows["label"] != "normal").to_numpy()
    is_held_out = np.arange(len(x)) % 5 == 0
    model = lightgbm.LGBMClassifier(verbose=-1).fit(x[~is_held_out], attack[~is_held_out])
    model.booster_.save_model(folder / "lightgbm.txt")
    threshold = np.quantile(model.booster_.predict(x[is_held_out & ~attack]), 0.99)
    known = {"columns": baseline.columns[:-1], "categories": categories, "threshold": threshold}
    (folder / "peer.json").write_text(json.dumps(known))

    day, left = 1, rows
    while left:
        log = conn_log(day).drop("label").head(left)
        write(log, folder / "conn")
        if day == 1:
            write(log.head(SHORT_ROWS), folder / "short")
        day, left = day + 1, left - len(log)


def peer(folder, name):
    import lightgbm
    import polars as pl

    folder = Path(folder)
    known = json.loads((folder / "peer.json").read_text())
    flows = read(folder / name, known["columns"])
    model = lightgbm.Booster(model_file=folder / "lightgbm.txt")
    score = model.predict(encoded(flows, known["categories"]))
    alerts = flows.select(ENDPOINTS, score=score).filter(pl.col("score") > known["threshold"])
    alerts.write_ndjson(folder / "alerts.jsonl")
    return {"rows": len(flows), "alerts": len(alerts)}


def run(folder, program, name):
    (folder / "alerts.jsonl").unlink(missing_ok=True)
    if program not in MODES:
        return in_new_process(peer, folder, name)
    options = ("--out", folder / "alerts.jsonl", "--json", *MODES[program])
    return command("detect", folder / "detector", folder / name, *options, cache=folder / "cache")


def compare(folder, repeats):
    compileall.compile_dir(Path(__file__).parents[2] / "jaxids", quiet=1)  # as installing it does
    programs = ["Polars and LightGBM", *MODES]
    for program in programs:
        run(folder, program, "short.log")
    cells = {program: [] for program in programs}
    for form, suffix in FORMS.items():
        rounds = [[run(folder, p, f"conn.{suffix}") for p in programs] for _ in range(repeats)]
        best = [min(runs) for runs in zip(*rounds, strict=True)]
        for program, own in zip(programs, best, strict=True):
            counts = own.result
            print(f"{form}, {program}: {counts['alerts']:,} alerts in {counts['rows']:,} rows")
            speed = f"{best[0].seconds / own.seconds:.2f}×" if program in MODES else ""
            cells[program] += [f"{own.seconds:.1f}", speed, f"{own.mebibytes:,.0f}"]
    header("", *(title for form in FORMS for title in (f"{form}: seconds", "speed", "peak MiB")))
    for program in programs:
        row(program, *cells[program])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--folder", type=Path, help="keep the logs and detectors here for reuse")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(asked.folder or temporary, str(asked.rows))
        if not folder.exists():
            folder.mkdir(parents=True)
            in_new_process(prepare, folder, asked.rows)
        compare(folder, asked.repeats)


if __name__ == "__main__":
    main()
