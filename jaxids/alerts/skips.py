"""Says which lines were skipped as that happens, without flooding a terminal."""

import logging
import time
from collections import Counter

from jaxids.data.columns.batch import Skipped, tally

_NOTES = 10  # for each reason, in
_PERIOD = 600  # seconds
_NOTES_AT_END = 10
_log = logging.getLogger(__name__)


class SkipLog:
    def __init__(self) -> None:
        self.records: tuple[Skipped, ...] = ()  # one for each file and reason
        self._unsaid: set[tuple[str, str]] = set()
        self._notes: Counter[str] = Counter()
        self._period_start = time.monotonic()

    def add(self, records: tuple[Skipped, ...]) -> None:
        # A remark that counts no lines may come again with every part.
        records = tuple(record for record in records if record.count or record not in self.records)
        if not records:
            return
        self.records = tally(self.records + records)
        if time.monotonic() - self._period_start > _PERIOD:
            self._notes.clear()
            self._period_start = time.monotonic()
        for record in records:
            self._notes[record.reason] += 1
            if self._notes[record.reason] <= _NOTES:
                _log.warning("%s", record)
            else:
                self._unsaid.add((record.file, record.reason))

    def sum_up(self) -> None:
        """Give the totals of what was not all said at the time."""
        unsaid = [record for record in self.records if (record.file, record.reason) in self._unsaid]
        for record in unsaid[:_NOTES_AT_END]:
            _log.warning("in all, %s", record)
        if rest := unsaid[_NOTES_AT_END:]:
            files, lines = {record.file for record in rest}, sum(record.count for record in rest)
            _log.warning("%s lines were skipped in %s more files", f"{lines:,}", len(files))
