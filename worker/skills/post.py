"""All that a skill does to a PR: push, comment, reply, resolve, label. Each step first looks whether it is done."""

from collections.abc import Iterator
from pathlib import Path

from enqueue.errors import Problem
from enqueue.hook_orders import send
from enqueue.targets import Checkout, Target
from worker.agent.assignment import Assignment
from worker.context import context
from worker.forges.hosted import HttpForge
from worker.policy import posts
from worker.policy.blocks import block_for
from worker.policy.findings import finding_of, thread_prefix
from worker.policy.pull import Comment
from worker.skills.push import Pusher
from worker.skills.reports import PostKind, SkillReport, check_answers
from worker.skills.situation import Situation
from worker.workspace.git import Git, branch_ref

_LABELS = {"changes-requested": "needs-fix", "approved": "ready"}  # The other verdicts are their labels' names.


class Poster:
    def __init__(
        self, kind: PostKind, report: SkillReport, checkout: Checkout, folder: Path, run: Assignment | None
    ) -> None:
        self.kind, self.report, self.checkout, self.git, self.run = kind, report, checkout, Git(folder), run
        forge = context().forge(checkout)
        if not isinstance(forge, HttpForge):
            raise Problem("post cannot write through a forge script; use pr-monitor block with your own commands")
        self.forge = forge

    def post(self, number: int | None) -> Iterator[str]:
        """Gives a line for each thing that the caller should know."""
        target = Target(checkout=self.checkout, pr=number or self._find_or_open_pull())
        answers = self.kind in ("fix", "repair")
        situation = Situation.of(target, with_feedback=answers)
        pull = situation.reading.pull
        if pull.state != "open":
            raise Problem(f"{target} is {pull.state}, so nothing was posted")
        head = self._reviewed_head(situation) if self.kind == "pr-review" else self.git("rev-parse", "HEAD")

        if posted := self._already_posted(situation, head):
            label = self._label_of(posted, situation)
        else:
            if answers:
                check_answers(self.report, situation.findings, target.pr)
            if self.kind != "pr-review":
                head = self._push(situation)
            label = self._comment(situation, head)
        if answers:
            self._answer_threads(situation)
        if label:
            self.forge.set_status(pull, f"pr-status/{label}")
        yield f"Posted the {self.kind} of {head[:7]}{f', and set pr-status/{label}' if label else ''}: {pull.url}"
        if self.kind == "ship":
            yield send("enqueue", str(target.pr), str(self.git.folder), self.checkout.remote)

    def _find_or_open_pull(self) -> int:
        if not (local := self.git("branch", "--show-current")):
            raise Problem("HEAD is detached; make a branch with git switch -c NAME, and run this again")
        base = self.forge.default_branch()
        if local == base:
            raise Problem(f"this is {base}, the default branch; make one with git switch -c NAME, and run this again")
        for name in dict.fromkeys([local, self._upstream(local) or local]):
            if name != base and (number := self.forge.find_pull(name)):
                return number
        if not self.report.title:
            raise Problem("nothing was posted, since the report has no title, which a new pull request needs")
        pusher = Pusher(self.git, self.checkout.remote, local)
        pusher.require_committed(everything=False)
        pusher.push(sign=False)
        self.git("config", f"branch.{local}.remote", self.checkout.remote)
        self.git("config", "--replace-all", f"branch.{local}.merge", branch_ref(local))
        title = " ".join(self.report.title.split())
        return self.forge.open_pull(local, base, title, posts.as_text(self.report.summary))

    def _upstream(self, local: str) -> str | None:
        merge = self.git.ask("config", f"branch.{local}.merge")
        return merge and merge.removeprefix("refs/heads/")

    def _reviewed_head(self, situation: Situation) -> str:
        return self.run.head if self.run else situation.reading.pull.head

    def _key(self, head: str) -> str:
        """The same when the command is repeated, even if the report has been reworded."""
        if self.kind != "pr-review":
            return posts.short_hash(self.kind, head, sorted(answer.id for answer in self.report.answers))
        return posts.short_hash(self.kind, head, self.run.id if self.run else self.report.model_dump_json())

    def _already_posted(self, situation: Situation, head: str) -> Comment | None:
        reading = situation.reading
        posted = next((each for each in reversed(reading.pull.comments) if posts.key_of(each) == self._key(head)), None)
        # A person may ship or review the same commit in the same words again, after the PR has moved on.
        may_be_meant_anew = self.kind in ("ship", "pr-review") and not self.run
        is_newest = bool(reading.counted) and reading.counted[-1].comment is posted
        return None if may_be_meant_anew and not is_newest else posted

    def _label_of(self, posted: Comment, situation: Situation) -> str | None:
        """None if it has no block, or a later step has set its own label."""
        counted = situation.reading.counted
        verdict = counted[-1].block.verdict if counted and counted[-1].comment is posted else None
        return verdict and _LABELS.get(verdict, verdict)

    def _push(self, situation: Situation) -> str:
        pull, local = situation.reading.pull, self.git("branch", "--show-current")
        if pull.fork:
            raise Problem("its head is in a fork, which post never pushes to")
        if not local or pull.branch not in (local, self._upstream(local)):
            raise Problem(
                f"the PR's branch is {pull.branch}, but this is {local or 'no branch'}; commit your work there"
            )
        pusher = Pusher(self.git, self.checkout.remote, pull.branch)
        pusher.require_committed(everything=bool(self.run))
        return pusher.push(sign=bool(self.run))

    def _comment(self, situation: Situation, head: str) -> str | None:
        """Returns the label that goes with it."""
        reading, block, verdict = situation.reading, "", None
        if self.kind == "pr-review" and head != reading.pull.head:
            raise Problem(f"the PR has moved on from {head[:7]}, so this review was not posted; stop here")
        if self.kind != "repair":
            phase, verdict = self._step(situation)
            block = block_for(
                reading.pull, reading.round, self.kind, phase, verdict, head, {"findings": self.report.counts}
            )
        post = self.report.as_post(situation.findings)
        *earlier, last = posts.compose(
            post, self._key(head), self.forge.comment_limit, f"<!-- pm:{self.kind} -->", block
        )
        present = {posts.part_of(comment.body) for comment in reading.pull.comments if comment.trusted}
        for text in [*(part for part in earlier if posts.part_of(part) not in present), last]:
            self.forge.add_comment(reading.pull, text)
        return verdict and _LABELS.get(verdict, verdict)

    def _step(self, situation: Situation) -> tuple[str, str]:
        """The block's phase and verdict."""
        if self.kind != "pr-review":
            return self.kind, "needs-review-again" if self.kind == "ship" else "needs-check-fix"
        is_check = "needs-check-fix" in situation.reading.pull.statuses
        if self.report.verdict == "changes-requested":
            return "check" if is_check else "review", "changes-requested"
        return ("check", "ready") if is_check else ("review", "approved")

    def _answer_threads(self, situation: Situation) -> None:
        """Where the forge has no replies, the post is the answer."""
        pull, trust = situation.reading.pull, situation.trust
        threads = {thread_prefix(thread): thread for thread in trust.feedback.threads if self.forge.can_reply}
        for answer in self.report.answers:
            if not (thread := threads.get(answer.id.rpartition("-")[0] + "-")):
                continue
            key = posts.short_hash(answer.id)
            if not any(comment.trusted and f"post {key} " in comment.body for comment in thread.comments):
                self.forge.reply(
                    pull, thread, posts.compose_reply(answer.heading, answer.text, key, self.forge.comment_limit)
                )
            finding = finding_of(thread, trust)
            has_no_newer_comment = finding is not None and finding.id == answer.id
            if answer.outcome == "fixed" and has_no_newer_comment and not thread.is_resolved:
                self.forge.resolve(pull, thread)
