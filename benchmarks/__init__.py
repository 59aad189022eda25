"""`make bench`: each figure beside its baseline, in one run. docs/speed.md gives the method."""
