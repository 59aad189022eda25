"""Reading the person's checkout, which is never changed, and the private clones where agents and merges work."""
