"""`pr-monitor up`: the supervisor, and the parts that it keeps running."""
