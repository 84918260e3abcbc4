"""Pages on a shared server queue for the processor."""

import pytest

from ui.widgets import door


@pytest.fixture(autouse=True)
def shared(monkeypatch):
    monkeypatch.setattr(door, "needs_sign_in", lambda: True)
    monkeypatch.setattr(door, "visitor_id", lambda: "somebody")
    monkeypatch.setattr(door, "_LONGEST_WAIT", 0.01)


def free_turns():
    taken = sum(door._running.acquire(blocking=False) for _ in range(5))
    for _ in range(taken):
        door._running.release()
    return taken


def test_two_pages_run_at_once_and_a_third_waits_only_so_long():
    with door.taking_turns(), door.taking_turns():
        with door.taking_turns():
            assert free_turns() == 0
        assert free_turns() == 0
    assert free_turns() == 2


def test_a_page_that_is_cut_short_gives_its_turn_back():
    with pytest.raises(KeyboardInterrupt), door.taking_turns():
        raise KeyboardInterrupt
    assert free_turns() == 2
