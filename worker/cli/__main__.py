"""`python -m worker.cli` is `pr-monitor`."""

import sys

from worker.cli.main import main

if __name__ == "__main__":
    sys.argv[0] = "pr-monitor"
    main()
