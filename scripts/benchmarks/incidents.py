"""Measure incidents: false ones a day, the faintest attacks that are found, and time and memory.

    python scripts/bench.py incidents -- [scale] [real] [budget] [limits]

All traffic is simulated, except in `real`, which needs the logs under $JAXIDS_DATA/timed.
"""

import argparse
import math
import time
from functools import partial

import numpy as np
import pandas as pd
from benchmark import DATA, header, peak_mebibytes, row

from jaxids.alerts.incidents import Tracker
from jaxids.alerts.incidents.tracker import SHARES
from jaxids.behaviour import learn
from jaxids.data import read
from jaxids.data.simulator import attacks, simulate_network
from jaxids.data.simulator.connections import DAY, HOUR, as_log, connections, inside, outside

BUDGETS = (1, 2, 5, 10)
HOST, VICTIM, SERVER = "10.0.0.12", "10.0.0.2", "203.0.113.9"
# Each attack, from easy to hard in one of its settings.
LIMITS = {
    "port scan of 200 ports, minutes between them": (
        (1, 10, 30, 45, 60, 90, 120),
        lambda random, start, minutes: attacks.port_scan(
            random, start, HOST, VICTIM, 200, 60 * minutes
        ),
    ),
    "port scan, ports": (
        (50, 30, 20, 15, 10),
        lambda random, start, ports: attacks.port_scan(random, start, HOST, VICTIM, ports),
    ),
    "host scan of 250 hosts, minutes between them": (
        (1, 10, 15, 20, 30, 45),
        lambda random, start, minutes: attacks.host_scan(random, start, HOST, gap=60 * minutes),
    ),
    "beacon every 60 s for 12 h, jitter": (
        (0.2, 0.5, 0.7, 0.8, 0.9, 1.0),
        lambda random, start, jitter: attacks.beacon(random, start, HOST, SERVER, jitter=jitter),
    ),
    "beacon every 10 min for 22 h, jitter": (
        (0.2, 0.5, 0.6, 0.7, 0.8, 0.9),
        lambda random, start, jitter: attacks.beacon(
            random, start, HOST, SERVER, 443, 600, jitter, 22
        ),
    ),
    "beacon with 10% jitter for 22 h, minutes between": (
        (10, 30, 60, 90, 120),
        lambda random, start, minutes: attacks.beacon(
            random, start, HOST, SERVER, 443, 60 * minutes, 0.1, 22
        ),
    ),
    "400 guesses of a password, seconds between": (
        (4, 60, 300, 600, 1200, 3000),
        lambda random, start, gap: attacks.password_guessing(random, start, HOST, VICTIM, gap=gap),
    ),
    "upload in 40 pieces, MB": (
        (5000, 1000, 500, 200, 100),
        lambda random, start, size: attacks.upload(random, start, HOST, SERVER, size=1e6 * size),
    ),
}


def incidents(flows, habits=None, budget=None):
    tracker = Tracker(habits, budget)
    tracker.add(flows)
    return tracker.ranked()


def budget():
    print("\nFalse incidents a day, after a baseline of one day")
    header("hosts", "days measured", *(f"budget {each}" for each in BUDGETS))
    for hosts, networks, days in ((10, 20, 3), (100, 10, 2), (1000, 4, 1)):
        severities = []
        for seed in range(100, 100 + networks):
            quiet = partial(simulate_network, hosts, attacks=False, seed=seed)
            found = incidents(read(quiet(days, first_day=1)), learn(read(quiet())), max(BUDGETS))
            severities += [incident.severity for incident in found]
        passed = [np.sum(np.array(severities) >= math.log10(SHARES / b)) for b in BUDGETS]
        row(f"{hosts:,}", networks * days, *(f"{count / networks / days:.1f}" for count in passed))


def limits(networks=10):
    print(f"\nNetworks of 20 hosts, out of {networks}, on which the attack is found within a day")
    found = {name: np.zeros(len(settings), int) for name, (settings, _) in LIMITS.items()}
    for seed in range(100, 100 + networks):
        random = np.random.default_rng(seed)
        habits = learn(read(simulate_network(attacks=False, seed=seed)))
        quiet = simulate_network(attacks=False, seed=seed, first_day=1).drop(columns="uid")
        for name, (settings, attack) in LIMITS.items():
            for place, setting in enumerate(settings):
                flows = attack(random, DAY + random.uniform(0, 2 * HOUR), setting)
                log = as_log([quiet, flows[flows["time"] < quiet["time"].max()]])
                own = set(log["uid"][log["label"] != "normal"])
                listed = incidents(read(log), habits)
                found[name][place] += any(i.examples[len(i.examples) // 2] in own for i in listed)
    header("attack", "setting: networks")
    for name, (settings, _) in LIMITS.items():
        counts = zip(settings, found[name], strict=True)
        row(name, ", ".join(f"{setting}: {count}" for setting, count in counts))


def scale(rows=10_000_000, part=50_000):
    print("\nFlows of one day from a million addresses, with a beacon and a slow scan among them")
    random = np.random.default_rng(0)
    hidden = as_log(
        [
            attacks.beacon(random, 0, HOST, SERVER, period=300, hours=24),
            attacks.port_scan(random, 0, HOST, VICTIM, 200, 400),
        ]
    ).drop(columns="uid")
    hidden_at = (hidden["time"] - hidden["time"].dt.normalize().min()).dt.total_seconds()
    tracker = Tracker(learn(read(simulate_network(attacks=False))))
    spent = 0.0
    for done in range(0, rows, part):
        begin, end = DAY * done / rows, DAY * (done + part) / rows
        sources = outside(random.integers(1_000_000, size=part))
        targets = inside(1000 + random.integers(5000, size=part))
        ports, is_answered = random.choice([22, 53, 80, 443], part), random.random(part) < 0.7
        times = random.uniform(begin, end, part)
        crowd = connections(random, times, sources, targets, ports, 500, 4000, 1, is_answered)
        flows = read(as_log([crowd, hidden[(hidden_at >= begin) & (hidden_at < end)]]))
        started = time.process_time()
        tracker.add(flows)
        spent += time.process_time() - started
        if (done + part) % (rows // 5) == 0:
            print(f"  {done + part:,} flows: {spent:.1f} CPU s, {peak_mebibytes():.0f} MiB")
    for incident in tracker.ranked()[:5]:
        print(f"  {incident.kind}: {incident.reason}")
    print(f"  with the list: {peak_mebibytes():.0f} MiB")


def real():
    folder = DATA / "timed"
    truth = pd.read_csv(folder / "office/truth.csv", index_col="uid")["truth"]
    habits, later = learn(read(folder / "office/baseline.log")), read(folder / "office/later.log")
    benign = later.take((truth[later.column("uid")] == "benign").to_numpy())
    for title, found in (
        ("office", incidents(later, habits)),
        ("office without its attacks", incidents(benign, habits)),
        ("office without a baseline", incidents(later)),
    ):
        print(f"{title}:", [truth[list(incident.examples)].mode()[0] for incident in found])
    habits = learn(read(folder / "server/day1.log"))
    for day in (2, 3):
        flows = read(folder / f"server/day{day}.log")
        print(f"server, day {day}:", [incident.kind for incident in incidents(flows, habits)])
        sources = [incident.source for incident in incidents(flows)]
        print("  without a baseline, its beacon is number", sources.index("11.0.0.1") + 1)


def main():
    # `scale` comes first, or its peak memory would be that of the others.
    parts = {part.__name__: part for part in (scale, real, budget, limits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    asked = parser.parse_args().parts
    for name in sorted(asked, key=list(parts).index):
        parts[name]()


if __name__ == "__main__":
    main()
