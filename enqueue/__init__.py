"""What `enqueue-monitor` loads: settings, which repository this is, the ledger and the outbox."""

RUN_VARIABLE = "PR_MONITOR_RUN"
"""Set in every process of one of our runs, to the path of the run's transcript."""
