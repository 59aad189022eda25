"""The built-in skills, in `plugin/`, and the work behind `findings` and `post`, which any skill can call."""
