"""Why a flow's value is odd, in words. The scorer decides which columns are spoken of."""

from jaxids.detector.reasons.sample import Sample
from jaxids.detector.reasons.wording import Wording

__all__ = ["Sample", "Wording"]
