"""Starting an agent, reading its stream, and ending its processes."""
