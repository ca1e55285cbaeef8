"""What normal training traffic looks like, column by column, in the columns' own units."""

from functools import cached_property
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.data import Flows
from jaxids.data.columns.batch import text

MOST_CATEGORIES = 2**16 + 1  # every port, and none
USUAL_SHARE = 0.98  # of normal rows, which lie in the usual range
MOST_NAMED = 5
UNSET = "unset"  # the name of a missing number
_MOST_PROBED = 256


class Profile(msgspec.Struct, frozen=True, dict=True):
    """Each column is in `quantiles` or in `shares`. A port is a category, named by its number.

    A detector of format 1 has only these two, with its ports among the quantiles.
    """

    quantiles: dict[str, list[float]]  # 0%, 1%, ... 100% of the finite values; empty if none is
    shares: dict[str, dict[str, float]]  # of the commonest categories, in falling order
    rows: int | None = None
    ports: tuple[str, ...] = ()
    non_finite: dict[str, dict[str, int]] = {}  # how often each number was unset or infinite

    @classmethod
    def of(cls, flows: Flows, is_normal: np.ndarray | slice = slice(None)) -> Profile:
        ports = tuple(flows.port_features)
        quantiles, shares, non_finite = {}, {}, {}
        for name, column in flows.features.items():
            values = column[is_normal]
            if name in ports or isinstance(values, pd.Categorical):
                shares[name] = _commonest(values)
            else:
                quantiles[name], non_finite[name] = _spread(values)
        return cls(quantiles, shares, len(flows.rows[is_normal]), ports, non_finite)

    def usual(self, name: str) -> str:
        """The normal range in words, such as "0 to 1460" or "tcp, udp"."""
        if name in self.shares:
            first = dict(islice(self.shares[name].items(), MOST_NAMED))
            count = 1 + int((np.cumsum(list(first.values())) < USUAL_SHARE).sum())
            named = ", ".join(list(first)[:count])
            return f"{named}, ..." if count > MOST_NAMED else named
        if self.is_usually_unset(name):
            return UNSET
        return written_range(self.quantiles[name][1], self.quantiles[name][-2])

    def is_usually_unset(self, name: str) -> bool:
        """Whether a column of numbers has next to no values."""
        if self.rows and self.non_finite[name].get(UNSET, 0) >= USUAL_SHARE * self.rows:
            return True
        return not self.quantiles[name]

    def ranks(self, name: str, values: np.ndarray | pd.Categorical) -> np.ndarray:
        """Where each of a column's categories or ports stands in its `shares`; -1 if nowhere."""
        if isinstance(values, pd.Categorical):
            return self._known[name].get_indexer(values.categories)[values.codes]
        return self._known[name].get_indexer(values)

    def typical(self) -> pd.DataFrame:
        """One row: each number's median and each category's commonest value."""
        medians = {
            name: values[50] if values else np.nan for name, values in self.quantiles.items()
        }
        modes = {name: known[0] for name, known in self._known.items()}
        return pd.DataFrame([medians | modes])

    def wild(self, rows: int) -> pd.DataFrame:
        """Made-up flows whose columns are usual, extreme or far out of range, in any mixture."""
        choices: dict[str, list[Any]] = {
            name: [*values[::50], -1e30, 1e30] for name, values in self.quantiles.items()
        }
        for name, known in self._known.items():
            unseen = [-1e30, 1e30] if name in self.ports else ["never seen"]
            choices[name] = [*known[:_MOST_PROBED], *unseen]
        random = np.random.default_rng(0)
        return pd.DataFrame({name: random.choice(values, rows) for name, values in choices.items()})

    @cached_property
    def _known(self) -> dict[str, pd.Index]:
        """The values in `shares`, as flows hold them."""
        known = {name: pd.Index(list(shares), object) for name, shares in self.shares.items()}
        for name in self.ports:
            known[name] = known[name].where(known[name] != UNSET).astype(np.float32)
        for index in known.values():
            index.get_indexer(index[:1])  # pandas builds its table now, and not on several threads
        return known


def written_cells(values: np.ndarray | pd.Categorical) -> pa.Array:
    """A column's values as text."""
    return text(pa.array(values, from_pandas=True)).fill_null(UNSET)


def written_range(low: float, high: float) -> str:
    """Such as "0 to 1460", or one number if both read the same."""
    ends = (f"{end:.0f}" if 1e6 <= abs(end) < 1e12 else f"{end:.6g}" for end in (low, high))
    return " to ".join(dict.fromkeys(ends))


def _commonest(values: np.ndarray | pd.Categorical) -> dict[str, float]:
    if isinstance(values, pd.Categorical):
        distinct, counts = np.asarray(values.categories), np.bincount(values.codes)
    else:
        distinct, counts = np.unique(values, return_counts=True)
    order = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_CATEGORIES)]
    names = written_cells(distinct[order]).to_pylist()
    return dict(zip(names, (counts[order] / len(values)).tolist(), strict=True))


def _spread(values: np.ndarray) -> tuple[list[float], dict[str, int]]:
    """The quantiles of the finite values, and the counts of the others."""
    ordered = np.sort(values)
    marks = np.array([np.finfo(values.dtype).min, np.inf, np.nan], values.dtype)
    first, infinite, unset = ordered.searchsorted(marks).tolist()
    places = np.linspace(first, infinite - 1, 101 if infinite > first else 0)
    others = {"-inf": first, "inf": unset - infinite, UNSET: len(values) - unset}
    quantiles = ordered[places.round().astype(int)].tolist()
    return quantiles, {name: count for name, count in others.items() if count}
