"""An adapter for each forge, which turns its API into a `PullRequest`. Only the `_writes` modules change anything."""
