"""A log of any length is read whole, or refused."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.errors import Failed
from rocmports.system import activity


@given(st.lists(st.tuples(st.text("abc\n", max_size=30), st.booleans()), max_size=12))
def test_every_byte_is_read_or_the_log_is_refused(tmp_path, monkeypatch, pieces):
    for name, size in {"HEAD": 20, "TAIL": 10, "LIMIT": 100}.items():
        monkeypatch.setattr(activity, name, size)
    writer = activity.LogWriter(log := tmp_path / "step.log")
    for text, flush in pieces:
        writer.write(text.encode())
        if flush:
            writer.flush()
    writer.flush()
    writer.close()
    written = "".join(text for text, _ in pieces)
    assert log.read_text().startswith(written[:20]) and log.read_text().endswith(written[-10:])
    if len(written) > 100:
        with pytest.raises(Failed, match="too much to judge"):
            activity.read_whole_log(log)
    else:
        assert activity.read_whole_log(log) == written
