"""Setting pr-monitor up, and checking the result: `init`, `doctor` and Compose."""
