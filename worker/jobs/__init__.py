"""What RQ calls: a tick, a run, the watch, a notification. Each is harmless to repeat."""
