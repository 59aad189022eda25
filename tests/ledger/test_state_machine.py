"""Hypothesis drives the pure transitions, in any order, and checks the promises after each step."""

from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from enqueue.ledger import events, on_decisions, on_runs, schedule
from enqueue.ledger.records import Judging, Queued, Record, Running, Trigger
from enqueue.ledger.reports import report
from enqueue.ledger.states import Idle, Outcome, Reason
from enqueue.ledger.transitions import Superseded
from tests.support.builders import Pull
from tests.support.followed import Followed
from tests.support.reading import reading_of
from worker.policy.summary import summary_of

SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, stateful_step_count=30, phases=[Phase.generate]
)
ROLES = st.sampled_from(["fix", "fix", "review"])
FAULTS = [Reason.FORGE_UNREACHABLE, Reason.GIT_FAILED, Reason.HEAD_MOVED, Reason.NOT_FOUND, Reason.PAUSED]


class Service(RuleBasedStateMachine):
    """What is asserted is kept apart from the record: the agents that are alive, and what people asked for."""

    @initialize(auto_review=st.booleans(), auto_fix=st.sampled_from([[], ["ci"]]))
    def begin(self, auto_review, auto_fix):
        self.pr = Followed(auto_review=auto_review, auto_fix=auto_fix, forge_lag=2)
        self.pull = Pull().step("review").check("tests")
        self.agents, self.fresh_starts = [], Counter()
        self.is_followed, self.promised = True, {"fix": self.pr.now}
        self.old_jobs = []

    def phase_is(self, kind):
        return self.pr.record.launch and isinstance(self.pr.record.launch.phase, kind)

    @rule(
        kind=st.sampled_from(["enqueue"] * 4 + ["retry", "cancel", "takeover"]),
        role=ROLES,
        once=st.booleans(),
        delay=st.sampled_from([0, 900]),
    )
    def order(self, kind, role, once, delay):
        self.pr.order(kind, **({"role": role, "once": once, "delay": delay} if kind in ("enqueue", "retry") else {}))
        if kind == "cancel":
            self.is_followed, self.promised = False, {}
        elif kind != "takeover":
            self.promised[role] = self.pr.now + delay
            self.is_followed = not once if role == "fix" else self.is_followed
        if kind == "retry":
            self.fresh_starts.clear()

    @rule(step=st.sampled_from(["review", "review", "ship", "fix", "approved", None]), pushes=st.booleans())
    def the_pr_changes(self, step, pushes):
        self.pull.notes = self.pull.notes[-3:]
        if pushes:
            self.pull.change(pinned=f"{int(self.pull.head, 16) + 1:040x}").check("tests")
        if step:
            self.pull.step(step)
        self.pr.apply(events.PullChanged(reading_of(self.pull).pull.digest, is_open=True))

    @precondition(lambda self: self.pr.record.ticks)
    @rule(fault=st.sampled_from([None] * 8 + FAULTS), last=st.booleans())
    def a_tick(self, fault, last):
        role = list(self.pr.record.ticks)[-last]
        self.promised.pop(role, None)
        obstacle = fault and events.Decision(Idle.WAIT, fault, report(""))
        self.pr.tick(None if fault else self.pull, obstacle, role)
        self.a_followed_pr_has_a_next_tick()

    @precondition(lambda self: not self.pr.record.launch)
    @rule(steps=st.integers(0, 3))
    def a_slow_tick_is_overtaken(self, steps):
        self.order("enqueue", "review", once=False, delay=0)
        tick, reading = self.pr.record.ticks["review"], reading_of(self.pull)
        decided = events.Decided(tick.id, self.pr.assess(reading, tick.role)[0], summary_of(reading))
        self.the_service_works_on(steps, Outcome.NO_PROGRESS)
        with suppress(Superseded):
            self.pr.apply(decided)
            self.promised.pop("review", None)

    @precondition(lambda self: self.phase_is(Queued))
    @rule(skips_its_guards=st.booleans())
    def a_launch(self, skips_its_guards):
        with pytest.MonkeyPatch.context() as patch, suppress(on_runs.IllegalTransition):
            if skips_its_guards:  # The transition itself must refuse a used claim.
                patch.setattr("worker.policy.obstacles.already_tried", lambda *_: None)
            if run := self.pr.launch(self.pull):
                self.agents.append(run.id)
                self.fresh_starts[run.claim] += run.attempt == 1

    @precondition(lambda self: self.phase_is(Running))
    @rule(
        ending=st.sampled_from([*[Outcome.NO_PROGRESS, Outcome.INTERRUPTED] * 3, Outcome.DEFERRED, None]),
        posts=st.booleans(),
    )
    def the_agent_ends_or_never_started(self, ending, posts):
        run = self.pr.record.last_run
        self.agents.remove(run.id)
        if not ending:
            self.fresh_starts[run.claim] -= run.attempt == 1
            self.pr.apply(events.NeverStarted(self.pr.record.launch.id))
            return
        if posts:
            self.pull.step("fix" if run.kind == "fix" else "review")
        self.pr.end(ending)

    @precondition(lambda self: self.phase_is(Judging))
    @rule(answers=st.sampled_from([True, True, False]))
    def the_judging(self, answers):
        self.pr.judge(self.pull if answers else None)

    @precondition(lambda self: self.pr.record.pending)
    @rule(steps=st.integers(1, 4), ending=st.sampled_from([Outcome.NO_PROGRESS, Outcome.INTERRUPTED]))
    def the_service_works_on(self, steps, ending):
        """By chance alone, few sequences would get as far as a second run."""
        for _ in range(steps):
            if self.phase_is(Queued):
                self.a_launch(skips_its_guards=True)
            elif self.phase_is(Running):
                self.the_agent_ends_or_never_started(ending, posts=False)
            elif self.phase_is(Judging):
                self.the_judging(answers=True)
            elif self.pr.record.ticks:
                self.a_tick(fault=None, last=False)

    @precondition(lambda self: self.pr.record.pending)
    @rule(last=st.booleans(), fails=st.booleans())
    def a_crash_loses_or_fails_a_job(self, last, fails):
        work = self.pr.record.pending[-last]
        is_tick = work is not self.pr.record.launch
        self.old_jobs.append(work.id)
        if fails and is_tick:
            self.promised.pop(work.role, None)
        self.pr.apply(events.JobFailed(work.id, "A fault") if fails else events.JobLost(work.id))
        if is_tick and work.role in self.promised:  # If it is overdue, it is queued for now.
            self.promised[work.role] = max(self.promised[work.role], self.pr.now)
        if fails and not self.pr.record.running:  # A job that fails has ended its agent.
            self.agents.clear()

    @precondition(lambda self: self.old_jobs)
    @rule()
    def a_job_that_was_replaced_comes_back(self):
        with pytest.raises(Superseded):
            self.pr.apply(events.JobLost(self.old_jobs.pop()))

    @rule(seconds=st.sampled_from([-3600, 60, 4 * 86400]))
    def the_clock_jumps(self, seconds):
        self.pr.now += seconds
        if seconds < 0:
            ticks = self.pr.apply(events.ClockSetBack()).ticks
            assert all(ticks[role].due <= due for role, due in self.promised.items())
            assert all(tick.due <= self.pr.now + 900 for tick in ticks.values())
            self.promised = {role: ticks[role].due for role in self.promised}

    @invariant()
    def one_agent_at_a_time(self):
        running = self.pr.record.running
        assert self.agents in ([], [running and running.id]), "an agent that the record does not know of"

    @invariant()
    def one_run_for_each_claim(self):
        assert max(self.fresh_starts.values(), default=0) <= 1, "a claim used twice"

    @invariant()
    def a_followed_pr_has_a_next_tick(self):
        if self.pr.record.action == Idle.STOP and "fix" not in self.promised:
            self.is_followed = False
        assert not self.is_followed or "fix" in self.pr.record.ticks, "a followed PR without a tick"

    @invariant()
    def the_newest_enqueue_keeps_its_time(self):
        ticks = self.pr.record.ticks
        for role, due in self.promised.items():
            assert role in ticks and ticks[role].due == due, "an enqueue lost its time"

    def teardown(self):
        if hasattr(self, "pr"):
            assert Record.model_validate_json(self.pr.record.model_dump_json()) == self.pr.record


def test_the_promises_hold():
    run_state_machine_as_test(Service, settings=SEEDED)


def a_tick_ignores_a_launch(patch):
    patch.setattr(on_decisions, "effective", lambda record, work, event: event.decision)


def no_claim_is_kept(patch):
    patch.setattr("worker.policy.obstacles.already_tried", lambda *_: None)
    claim = on_runs._claim
    patch.setattr(
        on_runs, "_claim", lambda record, name, decision, now, resumes=False: claim(record, name, decision, now, True)
    )


def a_run_ends_the_following(patch):
    patch.setattr(schedule, "_after_run", lambda *_: None)


def a_run_moves_any_tick(patch):
    after_job = schedule._after_job

    def without_orders(role, work, before, *rest):
        if (tick := before.ticks.get(role)) and tick is not work:
            before = before.model_copy(update={"ticks": {role: tick.model_copy(update={"trigger": Trigger.ROUTINE})}})
        return after_job(role, work, before, *rest) if before.work(work.id) else tick

    patch.setattr(schedule, "_after_job", without_orders)


@pytest.mark.parametrize(
    ("break_a_rule", "complaint"),
    [
        (a_tick_ignores_a_launch, "an agent that the record does not know of"),
        (no_claim_is_kept, "a claim used twice"),
        (a_run_ends_the_following, "a followed PR without a tick"),
        (a_run_moves_any_tick, "an enqueue lost its time"),
    ],
)
def test_a_broken_rule_is_found(monkeypatch, break_a_rule, complaint):
    break_a_rule(monkeypatch)
    until_found = settings(SEEDED, max_examples=2000, report_multiple_bugs=False)
    with pytest.raises(AssertionError, match=complaint):
        run_state_machine_as_test(Service, settings=until_found)
