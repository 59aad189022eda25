"""A team's own adapter script, whose verbs stand in for HTTP."""

import json
from collections.abc import Collection
from pathlib import Path

from enqueue.programs import ProgramFailed, output_of
from worker.forges.base import Forge, bounded, listed
from worker.forges.github import MERGEABLE
from worker.policy.obstacles import Obstacle
from worker.policy.pull import Glance, PullRequest, State

_STATES: dict[str, State] = {"open": "open", "opened": "open", "closed": "closed", "merged": "merged"}


class Script(Forge):
    def _verb(self, *arguments: object) -> str:
        script, git_dir = self.settings.forge_script, Path(self.checkout.git_dir)
        if not script or not script.is_file():
            raise Obstacle("forge-refused", f"Set forge_script to the adapter script's path in {self.config.path}.")
        folder, words = git_dir.parent if git_dir.name == ".git" else git_dir, list(map(str, arguments))
        try:
            return output_of("bash", str(script), *words, cwd=folder, name=f"{script.name} {words[0]}").strip()
        except ProgramFailed as failure:
            raise Obstacle("forge-unreachable", str(failure)) from None

    def _read(self, number: int) -> PullRequest:
        state, refs = json.loads(self._verb("pr-state", number)), json.loads(self._verb("pr-refs", number))
        return PullRequest(
            repo=self.settings.repo or self._verb("repo-slug"),
            number=number,
            title="",
            url="",
            updated_at="",
            state=_STATES[state["state"].lower()],
            draft=False,
            fork=False,  # No verb tells. A fork's head is not on the remote's branch, so nothing runs on it.
            mergeable=MERGEABLE[self._verb("pr-mergeable", number)],
            head=refs["headSha"],
            branch=refs["headRef"],
            base=refs["baseRef"],
            labels=listed(state["labels"]),
            comments=bounded(  # The script prints trusted comments only.
                self._comment(comment["createdAt"], comment["body"], [comment.get("author")], True)
                for comment in listed(json.loads(self._verb("pr-comments-json", number)))
            ),
        )

    def remote(self) -> str:
        return self.settings.remote or self._verb("remote")

    def _glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        return {}  # No verb lists pull requests.

    def _account(self) -> str:
        return f"the script's own login, for {self._verb('repo-slug')}"
