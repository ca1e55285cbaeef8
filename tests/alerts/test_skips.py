from jaxids.alerts import skips
from jaxids.data.columns.batch import Skipped


def torn(line):
    return (Skipped("log", "torn", 1, (line,)),)


def test_a_remark_is_made_once(caplog):
    log = skips.SkipLog()
    for _ in range(5):
        log.add((Skipped("log", "words count as unset", 0),))
    log.sum_up()
    assert len(caplog.messages) == 1


def test_skipped_lines_are_said_at_once_but_do_not_flood(caplog, monkeypatch):
    log = skips.SkipLog()
    for line in range(1, 1001):
        log.add(torn(line))
    log.add((Skipped("log", "junk", 1, (1001,)),))
    assert caplog.messages[0] == "log: skipped 1 line (1): torn"
    assert len(caplog.messages) == 11 and "junk" in caplog.messages[-1]
    monkeypatch.setattr(skips, "_PERIOD", -1)
    log.add(torn(2000))
    assert "(2000)" in caplog.messages[-1]
    log.sum_up()
    assert caplog.messages[-1].startswith("in all, log: skipped 1,001 lines")
