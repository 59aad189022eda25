"""Where an agent works, and the base merge. Nothing here discards, stashes or pushes a person's work."""
