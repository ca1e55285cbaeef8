"""What a model sees of flows: encoded rows, or windows of them, made only when asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxids.config.schema import Sequences
from jaxids.data import Flows
from jaxids.data.encoder import Encoder
from jaxids.errors import InputError


@dataclass(frozen=True)
class Inputs:
    """Reads like an array [rows, inputs], or [rows, window, inputs] for sequences."""

    encoder: Encoder
    encode: Callable[[np.ndarray], np.ndarray]
    positions: np.ndarray  # [rows] or [rows, window], among the flows

    @classmethod
    def of(cls, flows: Flows, encoder: Encoder, sequence: Sequences | None = None) -> Inputs:
        positions = windows(flows, sequence) if sequence else np.arange(len(flows))
        return cls(encoder, encoder.rows_of(flows), positions)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.positions.shape, len(self.encoder.owners))

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Any) -> np.ndarray:
        positions = self.positions[rows]
        return self.encode(positions.ravel()).reshape(*positions.shape, self.shape[-1])

    def take(self, rows: Any) -> Inputs:
        """Some of the rows, still unencoded. Their windows stay whole."""
        return replace(self, positions=self.positions[rows])


def windows(flows: Flows, sequence: Sequences) -> np.ndarray:
    """[rows, window]: each flow after its host's previous ones, the earliest repeated to fill up.

    Flows of one instant are ordered by their features, so the order of the file plays no part.
    """
    hosts = pd.factorize(flows.column(sequence.host))[0]
    seconds = flows.times(sequence.time)
    for name, unset in ((sequence.host, hosts < 0), (sequence.time, np.isnan(seconds))):
        if unset.any():
            raise InputError(f"sequences need {name!r}, which {unset.sum():,} rows lack")
    order = np.lexsort((flows.fingerprints, seconds, hosts))
    firsts = np.searchsorted(hosts[order], hosts[order])
    places = np.arange(len(order))[:, None] + np.arange(1 - sequence.window, 1)
    positions = np.empty_like(places)
    positions[order] = order[np.maximum(places, firsts[:, None])]
    return positions
