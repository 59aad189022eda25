import re
import sys

import requests

from tests.support.tools import ROOT


def test_the_demo_takes_a_pr_round_the_loop_and_leaves_the_dashboard_up(world):
    demo, said = world.spawn(sys.executable, "-m", "tests.support.demo", cwd=ROOT), ""
    for line in demo.stdout:
        said += line
        if url := re.search(r"stays up at (\S+)", line):
            break
    assert re.findall(r"(\w+) done", said) == ["review", "fix", "check", "fix", "check"], said
    assert "1 ready" in requests.get(url[1]).text
    demo.terminate()
    assert demo.wait() == 0
