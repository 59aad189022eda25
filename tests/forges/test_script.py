import json

import pytest

from tests.support.builders import body, now


@pytest.fixture
def script(world):
    """An adapter that reports a review of whatever head it is given, on a remote called `team`."""

    def install(head, where=world.root / "forge.sh"):
        comments = [
            {"createdAt": now(), "author": "reviewer", "url": "", "kind": "pr-review", "body": body("review", head)}
        ]
        (world.root / "comments.json").write_text(json.dumps(comments))
        where.write_text(f"""case $1 in
            repo-slug) echo acme/widgets;;
            remote) echo team;;
            pr-state) echo '{{"state": "open", "labels": ["pr-status/needs-fix"]}}';;
            pr-refs) echo '{{"baseRef": "main", "headRef": "topic-123", "headSha": "{head}"}}';;
            pr-mergeable) echo MERGEABLE;;
            pr-comments-json) cat '{world.root}/comments.json';;
            esac""")
        world.git("remote", "add", "team", world.url())
        world.configure(forge="script", forge_script=str(where), repos={})

    return install


def test_its_verbs_replace_http(jobs, script):
    script(jobs.open_pr().head)
    jobs.script(fix=[])
    jobs.until(lambda: jobs.tick().runs)
    assert (len(jobs.agent_events()), jobs.forge.requests) == (1, [])


def test_a_forks_head_is_not_on_the_remote_so_nothing_runs(world, script):
    world.open_pr()
    script("b" * 40)
    world.up_in_process()
    assert (world.tick().reason, world.agent_events()) == ("head-moved", [])


def test_a_failing_verb_is_reported_in_its_own_words(world, script):
    script("b" * 40)
    (world.root / "forge.sh").write_text("echo 'az: not logged in' >&2; exit 3")
    assert "forge.sh pr-state: az: not logged in" in world.error("pr-monitor", "explain", 123)


def test_a_checkouts_script_is_never_picked_up(world, script):
    script("b" * 40, where=world.checkout / "forge.sh")
    world.configure(forge_script="forge.sh")
    assert "absolute path" in world.error("pr-monitor", "explain", 123)
    del world.config["forge_script"]
    world.configure()
    assert "Set forge_script" in world.error("pr-monitor", "explain", 123)
