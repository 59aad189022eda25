"""Each pull request's record, the state machine that changes it, and the store that keeps it.

Read `records.py`, `events.py`, `transitions.py` and `schedule.py`, which are pure, and then `store.py`.
"""
