"""The daemon's log."""

import logging

from lipwire.daemon import system


def test_the_log_is_rate_limited_and_says_what_it_left_out(monkeypatch):
    limit, now_s = system.RateLimit(), 0
    monkeypatch.setattr(system.time, "monotonic", lambda: now_s)
    assert sum(limit.filter(logging.makeLogRecord({"msg": "down"})) for _ in range(1000)) == 6
    assert limit.filter(logging.makeLogRecord({"msg": "another kind", "lineno": 7}))
    now_s, record = 301, logging.makeLogRecord({"msg": "down"})
    assert limit.filter(record) and "994 more" in record.msg
