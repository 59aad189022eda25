import re
import sys

import pytest
import requests

from tests.support.tools import ROOT


@pytest.mark.long
def test_the_demo_deals_with_a_review_failing_ci_and_a_conflict_and_leaves_the_pages_up(world):
    demo, said = world.spawn(sys.executable, "-m", "tests.support.demo", cwd=ROOT), ""
    for line in demo.stdout:
        said += line
        if "until Ctrl-C" in line:
            break
    assert re.findall(r"(\w+) done", said) == ["Review", "Fix", "Check", *["Repair", "Review"] * 2], said
    assert "CI failed" in said and "Has a conflict" in said
    assert "1 ready" in requests.get(re.search(r"(http\S+)#ticket=\w", said)[1]).text
    demo.terminate()
    assert demo.wait() == 0
