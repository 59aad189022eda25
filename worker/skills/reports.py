"""The report that a skill gives to `post`. Each fault gets a message that a model can act on."""

import json
from collections import Counter
from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from enqueue.errors import Problem
from worker.policy.commit_findings import is_about_a_commit
from worker.policy.finding import Finding
from worker.policy.posts import Item, Post

PostKind = Literal["ship", "fix", "pr-review", "repair"]
Text = Annotated[str, StringConstraints(pattern=r"\S")]
_KEYS: dict[PostKind, set[str]] = {
    "ship": {"summary", "title"},
    "pr-review": {"summary", "verdict", "findings"},
    "fix": {"summary", "answers"},
    "repair": {"summary", "answers"},
}
_OUTCOMES = {"fixed": "Fixed", "declined": "Declined", "needs-human": "Needs a person", "rerun": "Run again"}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ReportedFinding(_Strict):
    path: Annotated[str, Field(max_length=500)] | None = None
    line: Annotated[int, Field(ge=0)] | None = None
    text: Text
    blocking: bool = True


class ReportedAnswer(_Strict):
    id: str
    outcome: Literal["fixed", "declined", "needs-human", "rerun"]
    text: Text

    @property
    def heading(self) -> str:
        return f"**{_OUTCOMES[self.outcome]}.**"


class SkillReport(_Strict):
    summary: Text
    title: Annotated[Text, Field(max_length=250)] | None = None
    verdict: Literal["changes-requested", "approved"] | None = None
    findings: list[ReportedFinding] = []
    answers: list[ReportedAnswer] = []

    def as_post(self, open_findings: list[Finding], facts: dict[str, str], attempts: dict[str, str]) -> Post:
        """Each answer is stored with the `facts`, and with the attempt of the check that it answers."""
        items = []
        for number, finding in enumerate(self.findings, start=1):
            weight = "Blocking" if finding.blocking else "Optional"
            heading = f"**{number}. {weight}** {_place(finding.path, finding.line)}"
            items.append(Item(finding.model_dump(exclude={"text"}), finding.text, heading))
        answered = {finding.id: finding for finding in open_findings}
        for answer in self.answers:
            about = answered.get(answer.id)
            what = f"{_place(about.path, about.line)} ({about.origin})" if about else f"({answer.id})"
            attempt = {"attempt": attempts[answer.id]} if answer.id in attempts else {}
            all_facts = answer.model_dump(exclude={"text"}) | facts | attempt
            items.append(Item(all_facts, answer.text, f"{answer.heading} {what}"))
        return Post(self.summary, items)

    @property
    def counts(self) -> dict[str, int]:
        """The `findings` counts of the block."""
        total = len(self.findings or self.answers)
        fixed = sum(each.outcome == "fixed" for each in self.answers)
        blocking = sum(each.blocking for each in self.findings)
        return {"total": total, "fixed": fixed, "unresolved": total - fixed, "blocking": blocking}


def parse_report(kind: PostKind, text: str) -> SkillReport:
    try:
        report = SkillReport.model_validate(json.loads(text))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'the report'}: {fault['msg']}" for fault in error.errors()[:5])
        raise _faulty(f"{'; '.join(faults)}. Its keys are {', '.join(sorted(_KEYS[kind]))}") from None
    except (ValueError, RecursionError) as error:
        raise _faulty(f"it is not JSON ({error})") from None
    if extra := {key for key in report.model_fields_set - _KEYS[kind] if getattr(report, key)}:
        raise _faulty(f"a {kind} report has no {min(extra)}; its keys are {', '.join(sorted(_KEYS[kind]))}")
    if kind == "pr-review" and not report.verdict:
        raise _faulty('it needs a verdict, "changes-requested" or "approved"')
    if report.verdict == "approved" and any(finding.blocking for finding in report.findings):
        raise _faulty('it approves, but a finding is blocking; request changes, or give that "blocking": false')
    return report


def check_answers(
    report: SkillReport, open_findings: list[Finding], pr: int, cannot_rerun: Collection[str] = ()
) -> None:
    """Raise unless each open finding has exactly one answer, and that answer fits it."""
    given = Counter(answer.id for answer in report.answers)
    wanted = [finding.id for finding in open_findings]
    see = f"pr-monitor findings {pr} --json"
    reruns = [answer.id for answer in report.answers if answer.outcome == "rerun"]
    if not wanted and not any(map(is_about_a_commit, given)):
        raise Problem(f"nothing is open on this PR, so there is nothing to answer; see {see}")
    faults = {
        "these open findings have no answer": [each for each in wanted if each not in given],
        "these are not open findings": [each for each in given if each not in wanted and not is_about_a_commit(each)],
        "these are answered twice": [each for each, count in given.items() if count > 1],
        "these are no failed checks, so rerun does not fit": [each for each in reruns if not each.startswith("ci-")],
        "these checks cannot be run again, so answer otherwise": [each for each in reruns if each in cannot_rerun],
    }
    if said := "; ".join(f"{what}: {', '.join(ids)}" for what, ids in faults.items() if ids):
        raise _faulty(f"{said}. To see what is open now: {see}")


def _faulty(why: str) -> Problem:
    return Problem(f"nothing was posted, since the report is faulty: {why}")


def _place(path: str | None, line: int | None) -> str:
    """`path:line`, as a Markdown code span."""
    if not path:
        return ""
    path = path.replace("`", "")
    return f"`{path}:{line}`" if line else f"`{path}`"
