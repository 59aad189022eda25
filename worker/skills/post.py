"""All that a skill does to a PR: push, comment, reply, resolve and label.

Each step first checks whether it has been done, so the command can be repeated after any failure.
"""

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
        self.kind = kind
        self.report = report
        self.checkout = checkout
        self.git = Git(folder)
        self.run = run  # None if a person typed the skill.
        forge = context().forge(checkout)
        if not isinstance(forge, HttpForge):
            raise Problem("post cannot write through a forge script; use pr-monitor block with your own commands")
        self.forge = forge

    def post(self, number: int | None) -> Iterator[str]:
        """Yields a line for each thing that the caller should know."""
        target = Target(checkout=self.checkout, pr=number or self._find_or_open_pull())
        has_answers = self.kind in ("fix", "repair")
        reading, findings = open_findings(target) if has_answers else (read_only_blocks(target), [])
        if self.kind == "repair":
            findings = [finding for finding in findings if finding.source != "review"]
        pull = reading.pull
        if pull.state != "open":
            raise Problem(f"{target} is {pull.state}, so nothing was posted")
        head = self._reviewed_head(reading) if self.kind == "pr-review" else self.git("rev-parse", "HEAD")

        if posted := self._already_posted(reading, head):
            verdict = _standing_verdict(posted, reading)
        else:
            if has_answers:
                check_answers(self.report, findings, target.pr, cannot_rerun=_cannot_rerun(reading))
            if self.kind != "pr-review":
                head = self._push(reading)
            verdict = self._comment(reading, findings, head)
        if has_answers:
            if head == pull.head:  # A push would have started the checks by itself.
                yield from self._rerun_checks(reading)
            self._answer_threads(reading)
        done = f"Posted the {self.kind} of {head[:7]}"
        if verdict:
            label = f"pr-status/{_LABELS.get(verdict, verdict)}"
            self.forge.set_status(pull, label)
            done += f", and set {label}"
        yield f"{done}: {pull.url}"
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
        """What identifies this post when the command is repeated. Rewording changes it only for a person's review."""
        if self.kind != "pr-review":
            return posts.short_hash(self.kind, head, sorted(answer.id for answer in self.report.answers))
        return posts.short_hash(self.kind, head, self.run.id if self.run else self.report.model_dump_json())

    def _already_posted(self, reading: Reading, head: str) -> Comment | None:
        key = self._key(head)
        posted = next((comment for comment in reversed(reading.pull.comments) if posts.key_of(comment) == key), None)
        # A person may ship or review the same commit in the same words again, after the PR has moved on.
        may_be_meant_anew = self.kind in ("ship", "pr-review") and not self.run
        if posted and may_be_meant_anew and not _standing_verdict(posted, reading):
            return None
        return posted

    def _push(self, reading: Reading) -> str:
        pull = reading.pull
        local = self.git("branch", "--show-current")
        if pull.fork:
            raise Problem("its head is in a fork, which post never pushes to")
        if not local or pull.branch not in (local, self._upstream(local)):
            raise Problem(
                f"the PR's branch is {pull.branch}, but this is {local or 'no branch'}; commit your work there"
            )
        pusher = Pusher(self.git, self.checkout.remote, pull.branch)
        pusher.require_committed(everything=bool(self.run))
        base = f"refs/remotes/{self.checkout.remote}/{pull.base}"
        fixed = [answer.id for answer in self.report.answers if answer.outcome == "fixed"]
        claims_a_resolution = any(key.startswith("conflict-") for key in fixed)
        if claims_a_resolution and not self.git.contains("HEAD", self.git.resolve(base) or base):
            raise Problem(f"the conflict is not fixed until {pull.base} is merged; run git merge {base}, and commit")
        return pusher.push(sign=bool(self.run), markers=MarkerCheck(self.git, base, reading.conflicts or []))

    def _comment(self, reading: Reading, findings: list[Finding], head: str) -> str | None:
        """Post the comment, less any parts that are already there. Returns its block's verdict, if it has a block."""
        pull = reading.pull
        if self.kind == "pr-review" and head != pull.head:
            raise Problem(f"the PR has moved on from {head[:7]}, so this review was not posted; stop here")
        block = ""
        verdict = None
        if self.kind != "repair":
            phase, verdict = self._phase_and_verdict(reading)
            block = block_for(pull, reading.round, self.kind, phase, verdict, head, {"findings": self.report.counts})
        attempts = {key: check.attempt for key, check in _failed_checks(reading).items()}
        post = self.report.as_post(findings, {"kind": self.kind, "head": head}, attempts)
        marker = f"<!-- pm:{self.kind} -->"
        *earlier_parts, last_part = posts.compose(post, self._key(head), self.forge.comment_limit, marker, block)
        present = {posts.part_of(comment.body) for comment in pull.comments if comment.trusted}
        for part in earlier_parts:
            if posts.part_of(part) not in present:
                self.forge.add_comment(pull, part)
        self.forge.add_comment(pull, last_part)
        return verdict

    def _phase_and_verdict(self, reading: Reading) -> tuple[str, str]:
        if self.kind == "ship":
            return "ship", "needs-review-again"
        if self.kind == "fix":
            return "fix", "needs-check-fix"
        is_check = "needs-check-fix" in reading.pull.statuses and not has_moved_since_the_fix(reading)
        phase = "check" if is_check else "review"
        if self.report.verdict == "changes-requested":
            return phase, "changes-requested"
        return phase, "ready" if is_check else "approved"

    def _rerun_checks(self, reading: Reading) -> Iterator[str]:
        checks = _failed_checks(reading)
        for answer in self.report.answers:
            if answer.outcome == "rerun" and (check := checks.get(answer.id)):
                try:
                    self.forge.rerun(reading.pull, check)
                except (Rejected, TokenRefused) as refusal:
                    yield f"{check.name} was not started again, which is left to a person. {refusal}"

    def _answer_threads(self, reading: Reading) -> None:
        """Reply in each thread, and resolve those that are fixed. Where the forge has no replies, do nothing."""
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


def _standing_verdict(posted: Comment, reading: Reading) -> str | None:
    """The verdict in the comment's block. None if it has no block, or a newer one has followed."""
    if reading.counted and reading.counted[-1].comment is posted:
        return reading.counted[-1].block.verdict
    return None


def _failed_checks(reading: Reading) -> dict[str, CiCheck]:
    """The failed checks, by the id of their finding."""
    failed = (check for check in reading.ci.checks if check.state == "failed")
    return {id_of_check(check, reading.pull, reading.answers): check for check in failed}


def _cannot_rerun(reading: Reading) -> list[str]:
    """The ids of the failed checks that the forge cannot start again, or that have had their one rerun."""
    return [key for key, check in _failed_checks(reading).items() if not check.can_rerun or key.endswith(AFTER_A_RERUN)]
