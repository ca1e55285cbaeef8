"""Recall under evasion on held-out KDDTrain+ rows, with and without adversarial training.

python scripts/bench.py evasion
"""

from benchmark import header, row

import jaxids
from jaxids.cli.evade import SEARCHES
from jaxids.data import splits

ADD = {"duration": 60, "src_bytes": 1000}


def main():
    flows = jaxids.read("nsl-kdd")
    train, test = map(flows.take, splits.holdout(flows, 0.2))
    attacks = test.take(test.attack).take(slice(2000))
    header("detector", "false alarms", "recall", *(f"after {name} search" for name in SEARCHES))
    for config in ("rnn-gd", "default"):
        for title, settings in (("", {}), (", adversarial", {"adversarial.add": ADD})):
            detector = jaxids.train(train, config, far=0.01, settings=settings)
            hidden = [jaxids.disguise(detector, attacks, ADD, how) for how in SEARCHES.values()]
            recalls = [detector.predict(rows).mean() for rows in (attacks, *hidden)]
            shares = (f"{share:.1%}" for share in (detector.evaluate(test)["far"], *recalls))
            row(f"`{config}`{title}", *shares)


if __name__ == "__main__":
    main()
