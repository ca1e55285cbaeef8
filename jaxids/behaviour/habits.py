"""What is usual on a network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from jaxids.data import Flows

Allow = Callable[[str, pa.Table], np.ndarray]


@dataclass(frozen=True)
class Habits:
    arrays: dict[str, np.ndarray]


def learn(
    flows: Flows, allow: Allow | None = None, alerted: np.ndarray | None = None
) -> Habits | None:
    """No habits are learnt yet."""
    return None
