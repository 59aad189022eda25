"""The cases of tests/cases/repairs.toml. Each tells a PR's history as events, which `History` acts out."""

import shlex
import textwrap
import tomllib
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from enqueue.ledger.records import Record
from enqueue.ledger.states import TaskKind
from tests.support.builders import CASES, Note, Pull, body, label_after
from tests.support.followed import TARGET
from tests.support.reading import settings_of
from worker.policy import obstacles, posts
from worker.policy.blockers import blockers
from worker.policy.blocks import block_for
from worker.policy.decision import decide
from worker.policy.feedback import reply_key, thread_of, thread_prefix
from worker.policy.repairs import is_repairable, of_kinds
from worker.skills.reports import ReportedAnswer, SkillReport

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC).timestamp()
FORMER_NAME = "former/widgets"
COMMENT_LIMIT = 65_536


@dataclass(frozen=True)
class Case:
    name: str
    pr: str
    then: str
    blockers: str = ""
    findings: int = 0
    role: str = "fix"
    settings: dict = field(default_factory=dict)
    not_on: dict = field(default_factory=dict)  # The forges that cannot express it, each with the reason.

    @property
    def expected(self):
        return {"then": self.then, "blockers": sorted(self.blockers.split()), "findings": self.findings}

    def observed(self, reading):
        """With an empty store, so only the forge can tell how many repairs there have been."""
        settings = settings_of(**self.settings)
        decision = decide(reading, self.role, settings)
        if decision.task == TaskKind.REPAIR:
            decision = obstacles.run_limit(Record(key=TARGET.key, target=TARGET), decision.task, reading) or decision
        return {
            "then": f"{decision.action} {decision.reason}",
            "blockers": sorted(map(str, blockers(reading))),
            "findings": len(open_findings(reading, settings)),
        }


def repair_cases():
    groups = tomllib.loads((CASES / "repairs.toml").read_text("utf-8"))
    gaps, cases = groups.pop("needs"), []
    for group_name, group in groups.items():
        for name, fields in group["cases"].items():
            settings = group["settings"] | fields.pop("settings", {})
            not_on = gaps[fields.pop("needs")] if "needs" in fields else {}
            cases.append(Case(f"{group_name}: {name}", **fields, settings=settings, not_on=not_on))
    return cases


def open_findings(reading, settings):
    return [each.finding for each in of_kinds(reading, settings.repairs) if each.is_open]


class History:
    """`read` takes the stand-in's PR to the product's `Reading`. An answer names its findings as `read` gives them."""

    def __init__(self, case, read):
        self.settings, self.read = settings_of(**case.settings), read
        self.pull, self.unmergeable_files, self.pushes, self.age = Pull(), [], 0, 3600
        for event in filter(None, map(shlex.split, case.pr.split(";"))):
            self.age = int(event.pop()[1:]) if event[-1].startswith("@") else self.age - 1
            getattr(self, f"on_{event[0].replace('-', '_')}")(*event[1:])

    def reading(self):
        """As `assess` has it, with the case's word in place of a trial merge."""
        reading = replace(self.read(self.pull), at=NOW)
        asks_git = "conflicts" in self.settings.repairs and is_repairable(reading)
        return replace(reading, conflicts=self.unmergeable_files) if asks_git and self.unmergeable_files else reading

    @property
    def at(self):
        return datetime.fromtimestamp(NOW - self.age, UTC).isoformat().replace("+00:00", "Z")

    def note(self, author, text=None, **fields):
        return Note(text or f"Words of {author}.", author == "me", self.at, author, **fields)

    # The PR itself

    def on_draft(self):
        self.pull.draft = True

    def on_fork(self):
        self.pull.fork = True

    def on_closed(self):
        self.pull.state = "closed"

    def on_merged(self):
        self.pull.state = "merged"

    def on_author(self, login):
        self.pull.author = login

    def on_label(self, *statuses):
        self.pull.labels = [f"pr-status/{status}" for status in statuses]

    def on_push(self):
        self.pushes += 1
        self.pull.pinned = f"{self.pushes:02x}" * 20

    def on_conflict(self, *files):
        self.pull.mergeable, self.unmergeable_files = "conflicting", list(files)

    def on_mergeable(self):
        self.pull.mergeable, self.unmergeable_files = "mergeable", []

    # Blocks

    def on_block(self, step, round=0, author="me"):
        self.on_comment(author, body(step, self.pull.head, int(round)))

    def on_step(self, step, round=0):
        self.on_block(step, round)
        self.pull.labels = [label_after(step)]

    def on_needs_human(self):
        facts = {"findings": {}, "oos": {"items": [{"title": "A redesign"}]}}
        block = block_for(self.reading().pull, 0, "oos", "review", "oos-filed", self.pull.head, facts)
        self.on_comment("me", f"<!-- pm:oos -->\n{block}")

    def on_fenced(self, step):
        self.on_comment("me", f"```\n{body(step, self.pull.head)}```")

    def on_spanned(self, step):
        marker, *_, block = body(step, self.pull.head).splitlines()
        self.on_comment("me", f"{marker}\nIt looks like `{block}`.")

    def on_formal(self, step):
        self.pull.reviews.append(self.note("me", body(step, self.pull.head)))

    def on_rewrite(self, step, round):
        first = self.pull.notes[0]
        self.pull.notes[0] = replace(first, body=body(step, self.pull.head, int(round)), edited_at=self.at)

    def on_former_name(self, step):
        self.on_comment("me", body(step, self.pull.head, repo=FORMER_NAME))

    # Checks

    def on_ci(self, name, state):
        self.pull.check(name, state, at=self.at)

    def on_status(self, name, state):
        self.pull.check(name, state, at=self.at, is_external=True)

    def on_base(self, name, state):
        self.pull.base_check(name, state, at=self.at)

    # Feedback

    def on_comment(self, author, text):
        self.pull.notes.append(self.note(author, text))

    def on_review(self, author, state, text=None):
        self.pull.reviews.append(self.note(author, text, state=state))

    def on_thread(self, author, text=None):
        self.pull.thread("", line=len(self.pull.threads) + 1).notes = [self.note(author, text)]

    def on_reply(self, author):
        self.pull.threads[-1].notes.append(self.note(author))

    def on_quote_reply(self, author):
        notes = self.pull.threads[-1].notes
        notes.append(self.note(author, f"{textwrap.indent(notes[-1].body, '> ')}\n\nIt is still wrong."))

    def on_resolve(self):
        self.pull.threads[-1].resolved = True

    def on_unresolve(self):
        self.pull.threads[-1].resolved = False

    # Repairs

    def on_answer(self, outcome, how=""):
        """What `post repair` leaves on the forge, with one outcome for every open finding."""
        reading = self.reading()
        findings = open_findings(reading, self.settings)
        assert findings, "there is nothing to answer"
        if how == "pushed":
            self.on_push()
        answers = [ReportedAnswer(id=finding.id, outcome=outcome, text="The agent's words.") for finding in findings]
        attempt_of = {check.name: check.attempt for check in reading.ci.checks}
        attempts = {finding.id: attempt_of[finding.author] for finding in findings if finding.source == "ci"}
        report = SkillReport(summary="A repair.", answers=answers)
        post = report.as_post(findings, {"kind": "repair", "head": self.pull.head}, attempts)
        key = posts.short_hash("repair", self.pull.head, sorted(answer.id for answer in answers))
        [text] = posts.compose(post, key, COMMENT_LIMIT)
        self.on_comment("outsider" if how == "by-outsider" else "me", text)
        self._answer_threads(reading, answers)

    def _answer_threads(self, reading, answers):
        threads = {thread_prefix(thread): thread for thread in reading.feedback.threads if thread.takes_replies}
        for answer in answers:
            if thread := thread_of(answer.id, threads):
                [stored] = [each for each in self.pull.threads if each.line == thread.line]
                text = posts.compose_reply(answer.heading, answer.text, reply_key(answer.id), COMMENT_LIMIT)
                stored.notes.append(self.note("me", text))
                stored.resolved = answer.outcome == "fixed"
