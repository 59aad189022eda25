"""What RQ calls: a tick, a run, its judging, the watch, a notification. Each is harmless to repeat."""
