"""What a model sees of flows: encoded rows, or windows of them, made only when asked for."""

from typing import Any

import numpy as np
import pandas as pd

from jaxids.config.schema import Sequences
from jaxids.data import Flows, splits
from jaxids.data.encoder import Encoder
from jaxids.errors import InputError


class Inputs:
    """Reads like an array [rows, inputs], or [rows, window, inputs] for sequences."""

    def __init__(
        self, encoder: Encoder, flows: Flows, sequence: Sequences | None, rows: Any = slice(None)
    ) -> None:
        self._encode = encoder.rows_of(flows)
        self._positions = (windows(flows, sequence) if sequence else np.arange(len(flows)))[rows]
        self.shape = (*self._positions.shape, len(encoder.owners))

    def __getitem__(self, rows: Any) -> np.ndarray:
        positions = self._positions[rows]
        return self._encode(positions.ravel()).reshape(*positions.shape, self.shape[-1])


def windows(flows: Flows, sequence: Sequences) -> np.ndarray:
    """[rows, window]: each flow after its host's previous ones, the earliest repeated to fill up.

    Flows of one instant are ordered by their features, so the order of the file plays no part.
    """
    hosts = pd.factorize(flows.column(sequence.host))[0]
    seconds = flows.times(sequence.time)
    for name, unset in ((sequence.host, hosts < 0), (sequence.time, np.isnan(seconds))):
        if unset.any():
            raise InputError(f"sequences need {name!r}, which {unset.sum():,} rows lack")
    order = np.lexsort((splits.fingerprints(flows), seconds, hosts))
    firsts = np.searchsorted(hosts[order], hosts[order])
    places = np.arange(len(order))[:, None] + np.arange(1 - sequence.window, 1)
    positions = np.empty_like(places)
    positions[order] = order[np.maximum(places, firsts[:, None])]
    return positions
