"""What normal training traffic looks like, column by column, in the columns' own units."""

import msgspec
import numpy as np
import pandas as pd

from jaxids.data import Flows

MOST_CATEGORIES = 256
USUAL_SHARE = 0.98  # of normal rows, which lie in the usual range
MOST_NAMED = 5


class Profile(msgspec.Struct, frozen=True):
    quantiles: dict[str, list[float]]  # 0%, 1%, ... 100% of the finite values; empty if none is
    shares: dict[str, dict[str, float]]  # of the commonest categories, in falling order

    @classmethod
    def of(cls, flows: Flows, is_normal: np.ndarray | slice = slice(None)) -> "Profile":
        quantiles, shares = {}, {}
        for name, column in flows.features.items():
            values = column[is_normal]
            if isinstance(values, pd.Categorical):
                counts = values.value_counts().sort_index()
                commonest = counts[counts > 0].sort_values(ascending=False, kind="stable")
                shares[name] = (commonest[:MOST_CATEGORIES] / len(values)).to_dict()
            else:
                finite = np.sort(values[np.isfinite(values)])
                places = np.linspace(0, len(finite) - 1, 101 if len(finite) else 0)
                quantiles[name] = finite[places.round().astype(int)].tolist()
        return cls(quantiles, shares)

    def usual(self, name: str) -> str:
        """The normal range in words, such as "0 to 1460" or "tcp, udp"."""
        if name in self.shares:
            shares = self.shares[name]
            count = 1 + int((np.cumsum(list(shares.values())) < USUAL_SHARE).sum())
            named = ", ".join(list(shares)[: min(count, MOST_NAMED)])
            return f"{named}, ..." if count > MOST_NAMED else named
        if not (quantiles := self.quantiles[name]):
            return "unset"
        low, high = (
            f"{value:.0f}" if 1e6 <= abs(value) < 1e12 else f"{value:.6g}"
            for value in (quantiles[1], quantiles[-2])
        )
        return low if low == high else f"{low} to {high}"

    def typical(self) -> pd.DataFrame:
        """One row: each number's median and each category's commonest value."""
        medians = {
            name: values[50] if values else np.nan for name, values in self.quantiles.items()
        }
        modes = {name: next(iter(shares)) for name, shares in self.shares.items()}
        return pd.DataFrame([medians | modes])

    def wild(self, rows: int) -> pd.DataFrame:
        """Made-up flows whose columns are usual, extreme or far out of range, in any mixture."""
        choices: dict[str, list] = {
            name: [*values[::50], -1e30, 1e30] for name, values in self.quantiles.items()
        }
        choices |= {name: [*shares, "never seen"] for name, shares in self.shares.items()}
        random = np.random.default_rng(0)
        return pd.DataFrame({name: random.choice(values, rows) for name, values in choices.items()})
