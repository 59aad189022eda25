"""A team's own adapter script, whose verbs stand in for HTTP."""

from collections.abc import Collection
from pathlib import Path

from enqueue.programs import ProgramFailed, output_of
from worker.forges.answers import CamelAnswer, Moment, parse, unexpected
from worker.forges.base import Forge, bounded
from worker.forges.errors import TokenRefused, Unreachable
from worker.forges.github import MERGEABLE
from worker.policy.pull import Feedback, Glance, PullRequest, State

_STATES: dict[str, State] = {"open": "open", "opened": "open", "closed": "closed", "merged": "merged"}


class _Status(CamelAnswer):
    state: str
    labels: list[str]


class _Refs(CamelAnswer):
    base_ref: str
    head_ref: str
    head_sha: str


class _Comment(CamelAnswer):
    created_at: Moment
    author: str | None = None
    body: str


class Script(Forge):
    def glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        return {}  # No verb lists pull requests.

    def feedback(self, pull: PullRequest) -> Feedback:
        return Feedback()  # No verb tells of reviews.

    def account(self) -> str:
        return f"the script's own login, for {self._verb('repo-slug')}"

    def remote(self) -> str:
        return self.settings.remote or self._verb("remote")

    def _read(self, number: int) -> PullRequest:
        status = self._json("pr-state", number, _Status)
        state = _STATES.get(status.state.lower())
        if not state:
            raise unexpected("The script's pr-state", "state: not open, opened, closed or merged")
        refs = self._json("pr-refs", number, _Refs)
        mergeable = MERGEABLE.get(self._verb("pr-mergeable", number))
        if not mergeable:
            raise unexpected("The script's pr-mergeable", "not MERGEABLE, CONFLICTING or UNKNOWN")
        comments = self._json("pr-comments-json", number, list[_Comment])  # The script prints trusted ones only.
        return PullRequest(
            repo=self.settings.repo or self._verb("repo-slug"),
            number=number,
            title="",
            url="",
            updated_at="",
            state=state,
            draft=False,
            fork=False,  # No verb tells. A fork's head is not on the remote's branch, so nothing runs on it.
            mergeable=mergeable,
            head=refs.head_sha,
            branch=refs.head_ref,
            base=refs.base_ref,
            labels=status.labels,
            comments=bounded(self._comment(each.body, [each.author], True, each.created_at) for each in comments),
        )

    def _json[T](self, verb: str, number: int, shape: type[T]) -> T:
        return parse(shape, self._verb(verb, number), f"The script's {verb}")

    def _verb(self, *arguments: object) -> str:
        script, git_dir = self.settings.forge_script, Path(self.checkout.git_dir)
        if not script or not script.is_file():
            raise TokenRefused(f"Set forge_script to the adapter script's path in {self.config.path}.")
        folder, words = git_dir.parent if git_dir.name == ".git" else git_dir, list(map(str, arguments))
        try:
            return output_of("bash", str(script), *words, cwd=folder, name=f"{script.name} {words[0]}").strip()
        except ProgramFailed as failure:
            raise Unreachable(str(failure)) from None
