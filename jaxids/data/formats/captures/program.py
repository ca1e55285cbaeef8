"""A program of its own: writes the named nfstream columns of a capture's parts as CSV.

nfstream forks, which hangs a process that has started JAX, so metering.py runs this file afresh.
"""

import csv
import os
import signal
import sys


def _end_with_meter(*_: object) -> None:
    """nfstream would wait for ever on a metering process that has crashed."""
    try:
        ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return
    if ended and ended.si_status:
        sys.exit("nfstream's meter crashed")


def main(columns: str, *paths: str) -> None:
    names = columns.split(",")
    table = csv.writer(sys.stdout, lineterminator="\n")
    sys.stdout = sys.stderr  # nfstream prints its warnings
    from nfstream import NFStreamer

    if hasattr(os, "waitid"):
        signal.signal(signal.SIGCHLD, _end_with_meter)
    # A list is always taken for files, where a single name may be taken for a live interface.
    # One meter keeps the order of flows the same from run to run.
    # Mode 1 counts bytes from the IP header on, so that the kind of link changes no feature.
    flows = NFStreamer(
        list(paths), statistical_analysis=True, n_dissections=0, n_meters=1, accounting_mode=1
    )
    table.writerows([getattr(flow, name) for name in names] for flow in flows)
    sys.__stdout__.flush()  # type: ignore[union-attr]


if __name__ == "__main__":
    main(*sys.argv[1:])
