"""One file for each forge, each turning its API into a `PullRequest`. They only ever read."""
