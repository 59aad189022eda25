"""All that a skill does to a PR: push, comment, reply, resolve, label. Each step first looks whether it is done."""

from collections.abc import Iterator
from pathlib import Path

from enqueue.errors import Problem
from enqueue.hook_orders import send
from enqueue.targets import Checkout, Target
from worker.agent.assignment import Assignment
from worker.context import context
from worker.forges.errors import Rejected, TokenRefused
from worker.forges.hosted import HttpForge
from worker.policy import posts
from worker.policy.blocks import block_for
from worker.policy.commit_findings import AFTER_A_RERUN, id_of_check
from worker.policy.decision import has_moved_since_the_fix
from worker.policy.feedback import awaits_our_reply, reply_key, thread_of, thread_prefix
from worker.policy.finding import Finding
from worker.policy.pull import CiCheck, Comment
from worker.policy.reading import Reading
from worker.reader import read_only_blocks
from worker.skills.markers import MarkerCheck
from worker.skills.open_findings import open_findings
from worker.skills.push import Pusher
from worker.skills.reports import PostKind, SkillReport, check_answers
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
        reading, findings = open_findings(target) if answers else (read_only_blocks(target), [])
        findings = [finding for finding in findings if self.kind == "fix" or finding.source != "review"]
        pull = reading.pull
        if pull.state != "open":
            raise Problem(f"{target} is {pull.state}, so nothing was posted")
        head = self._reviewed_head(reading) if self.kind == "pr-review" else self.git("rev-parse", "HEAD")

        if posted := self._already_posted(reading, head):
            label = self._label_of(posted, reading)
        else:
            if answers:
                checks = self._checks(reading).items()
                spent = [key for key, check in checks if not check.can_rerun or key.endswith(AFTER_A_RERUN)]
                check_answers(self.report, findings, target.pr, cannot_rerun=spent)
            if self.kind != "pr-review":
                head = self._push(reading)
            label = self._comment(reading, findings, head)
        if answers:
            yield from self._rerun_checks(reading) if head == pull.head else []  # A push starts them by itself.
            self._answer_threads(reading)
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
        pusher.push(sign=False, markers=None)
        self.git("config", f"branch.{local}.remote", self.checkout.remote)
        self.git("config", "--replace-all", f"branch.{local}.merge", branch_ref(local))
        title = " ".join(self.report.title.split())
        return self.forge.open_pull(local, base, title, posts.as_text(self.report.summary))

    def _upstream(self, local: str) -> str | None:
        merge = self.git.ask("config", f"branch.{local}.merge")
        return merge and merge.removeprefix("refs/heads/")

    def _reviewed_head(self, reading: Reading) -> str:
        return self.run.head if self.run else reading.pull.head

    def _key(self, head: str) -> str:
        """The same when the command is repeated, even if the report has been reworded."""
        if self.kind != "pr-review":
            return posts.short_hash(self.kind, head, sorted(answer.id for answer in self.report.answers))
        return posts.short_hash(self.kind, head, self.run.id if self.run else self.report.model_dump_json())

    def _already_posted(self, reading: Reading, head: str) -> Comment | None:
        posted = next((each for each in reversed(reading.pull.comments) if posts.key_of(each) == self._key(head)), None)
        # A person may ship or review the same commit in the same words again, after the PR has moved on.
        may_be_meant_anew = self.kind in ("ship", "pr-review") and not self.run
        is_newest = bool(reading.counted) and reading.counted[-1].comment is posted
        return None if may_be_meant_anew and not is_newest else posted

    def _label_of(self, posted: Comment, reading: Reading) -> str | None:
        """None if it has no block, or a later step has set its own label."""
        counted = reading.counted
        verdict = counted[-1].block.verdict if counted and counted[-1].comment is posted else None
        return verdict and _LABELS.get(verdict, verdict)

    def _push(self, reading: Reading) -> str:
        pull, local = reading.pull, self.git("branch", "--show-current")
        if pull.fork:
            raise Problem("its head is in a fork, which post never pushes to")
        if not local or pull.branch not in (local, self._upstream(local)):
            raise Problem(
                f"the PR's branch is {pull.branch}, but this is {local or 'no branch'}; commit your work there"
            )
        pusher = Pusher(self.git, self.checkout.remote, pull.branch)
        pusher.require_committed(everything=bool(self.run))
        base = f"refs/remotes/{self.checkout.remote}/{pull.base}"
        is_resolved = any(each.id.startswith("conflict-") and each.outcome == "fixed" for each in self.report.answers)
        if is_resolved and not self.git.contains("HEAD", self.git.resolve(base) or base):
            raise Problem(f"the conflict is not fixed until {pull.base} is merged; run git merge {base}, and commit")
        return pusher.push(sign=bool(self.run), markers=MarkerCheck(self.git, base, reading.conflicts or []))

    def _comment(self, reading: Reading, findings: list[Finding], head: str) -> str | None:
        """Returns the label that goes with it."""
        block, verdict = "", None
        if self.kind == "pr-review" and head != reading.pull.head:
            raise Problem(f"the PR has moved on from {head[:7]}, so this review was not posted; stop here")
        if self.kind != "repair":
            phase, verdict = self._step(reading)
            block = block_for(
                reading.pull, reading.round, self.kind, phase, verdict, head, {"findings": self.report.counts}
            )
        attempts = {key: check.attempt for key, check in self._checks(reading).items()}
        post = self.report.as_post(findings, {"kind": self.kind, "head": head}, attempts)
        *earlier, last = posts.compose(
            post, self._key(head), self.forge.comment_limit, f"<!-- pm:{self.kind} -->", block
        )
        present = {posts.part_of(comment.body) for comment in reading.pull.comments if comment.trusted}
        for text in [*(part for part in earlier if posts.part_of(part) not in present), last]:
            self.forge.add_comment(reading.pull, text)
        return verdict and _LABELS.get(verdict, verdict)

    def _step(self, reading: Reading) -> tuple[str, str]:
        """The block's phase and verdict."""
        if self.kind != "pr-review":
            return self.kind, "needs-review-again" if self.kind == "ship" else "needs-check-fix"
        is_check = "needs-check-fix" in reading.pull.statuses and not has_moved_since_the_fix(reading)
        if self.report.verdict == "changes-requested":
            return "check" if is_check else "review", "changes-requested"
        return ("check", "ready") if is_check else ("review", "approved")

    def _checks(self, reading: Reading) -> dict[str, CiCheck]:
        """Those that have failed, by the id of their finding."""
        failed = (check for check in reading.ci.checks if check.state == "failed")
        return {id_of_check(check, reading.pull, reading.answers): check for check in failed}

    def _rerun_checks(self, reading: Reading) -> Iterator[str]:
        checks = self._checks(reading)
        for answer in self.report.answers:
            if answer.outcome == "rerun" and (check := checks.get(answer.id)):
                try:
                    self.forge.rerun(reading.pull, check)
                except (Rejected, TokenRefused) as refusal:
                    yield f"{check.name} was not started again, which is left to a person. {refusal}"

    def _answer_threads(self, reading: Reading) -> None:
        """Where the forge has no replies, the post is the answer."""
        threads = {thread_prefix(thread): thread for thread in reading.feedback.threads if thread.takes_replies}
        standing = {each.finding.id for each in reading.candidates if not each.skipped}
        for answer in self.report.answers:
            if not (thread := thread_of(answer.id, threads)):
                continue
            if awaits_our_reply(thread, answer.id):
                text = posts.compose_reply(answer.heading, answer.text, reply_key(answer.id), self.forge.comment_limit)
                self.forge.reply(reading.pull, thread, text)
            if answer.outcome == "fixed" and answer.id in standing:  # A newer comment would have changed its id.
                self.forge.resolve(reading.pull, thread)
