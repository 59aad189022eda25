"""One PR's record, taken through the pure transitions on a clock of its own, as the jobs would take it."""

from enqueue.ledger import events
from enqueue.ledger.orders import Order
from enqueue.ledger.records import Record, Run
from enqueue.ledger.reports import report
from enqueue.ledger.states import Outcome
from enqueue.ledger.transitions import apply
from enqueue.settings import Settings
from enqueue.targets import Checkout, Repo, Target
from tests.support.reading import reading_of
from worker.policy import obstacles
from worker.policy.decision import decide
from worker.policy.resuming import decision_to_resume
from worker.policy.summary import summary_of
from worker.policy.tasks import AGENTS, baseline_of, claim_of, posted_by

REPO = Repo(address="github.com/acme/widgets", forge="github", site="https://github.com", slug="acme/widgets")
TARGET = Target(checkout=Checkout(repo=REPO, git_dir="/code/.git", remote="origin", box="default"), pr=123)


class Followed:
    def __init__(self, role="fix", once=False, delay=0, start=1_000_000, **settings):
        self.now = self.start = start
        self.role, self.settings = role, Settings.model_construct(home=None, **settings)
        self.record, self.made = Record(key=TARGET.key, target=TARGET), 0
        self.order("enqueue", role=role, once=once, delay=delay)

    def apply(self, event):
        self.record = apply(self.record, event, self.settings, self.now)
        return self.record

    def order(self, kind, **fields):
        return self.apply(Order(kind=kind, target=TARGET, at=self.now, **fields))

    def assess(self, reading, role, launch=None):
        """The decision, and the run that it resumes. No git is asked, so a head that moved is taken for our own."""
        record, run = self.record, self.record.last_run
        resumed = run and run.to_resume and run.role == role and decision_to_resume(run, reading, self.settings)
        decision = resumed or decide(reading, role, self.settings)
        if events.holds_during_a_launch(decision, record.model_copy(update={"launch": None}) if launch else record):
            return decision, None
        obstacle = events.busy(record) if record.launch is not launch else obstacles.takeover(record, reading)
        if not obstacle and decision.task and not resumed:
            obstacle = obstacles.already_tried(record, decision, reading)
            obstacle = obstacle or (decision.task in AGENTS and obstacles.run_limit(record, decision.task, reading))
        return obstacle or decision, run if resumed else None

    def tick(self, pull=None, obstacle=None, role=None):
        tick = self.record.ticks[role or self.role]
        self.now = max(self.now, tick.due)
        reading = pull and reading_of(pull, at=self.now)
        decision = obstacle or self.assess(reading, tick.role)[0]
        posted = posted_by(self.record.last_run, reading) if reading else events.Posted.NOTHING
        return self.apply(events.Decided(tick.id, decision, reading and summary_of(reading), posted)).status

    def launch(self, pull):
        """Returns the run, if one is started."""
        launch, reading = self.record.launch, reading_of(pull, at=self.now)
        decision, earlier = self.assess(reading, launch.role, launch)
        if decision.task not in AGENTS:
            self.apply(events.Decided(launch.id, decision, summary_of(reading)))
            return None
        self.made += 1
        run = Run(
            id=f"run-{self.made}",
            kind=decision.task,
            role=launch.role,
            box="default",
            claim=earlier.claim if earlier else claim_of(decision, reading),
            folder="/workspace",
            started_at=self.now,
            budget_usd=25,
            attempt=earlier.attempt + 1 if earlier else 1,
            session=earlier and earlier.session,
            baseline=earlier.baseline if earlier else baseline_of(decision, reading),
        )
        return self.apply(events.RunStarted(launch.id, decision, run)).last_run

    def end(self, ending="no-progress", usage=None, **facts):
        run, usage = self.record.last_run, usage or events.Usage(total_cost=self.made)
        self.apply(
            events.AgentEnded(
                self.record.launch.id, Outcome(ending), report(""), usage, run.session or run.id, True, **facts
            )
        )

    def judge(self, pull):
        """Returns the run's outcome, if it has one now. Without `pull`, the forge does not answer."""
        launch, reading = self.record.launch, pull and reading_of(pull)
        self.now = max(self.now, launch.due)
        posted = posted_by(self.record.last_run, reading) if reading else events.Posted.NOTHING
        return self.apply(events.Judged(launch.id, posted, reading and summary_of(reading))).last_run.outcome

    def run(self, pull, ending="no-progress", does=lambda: None, **facts):
        """From the next tick to an outcome."""
        self.tick(pull)
        self.launch(pull)
        does()
        self.end(ending, **facts)
        while not (outcome := self.judge(pull)):
            pass
        return outcome

    @property
    def next(self):
        return self.record.ticks.get(self.role)

    @property
    def gap(self):
        return self.next and self.next.due - self.now

    @property
    def notified(self):
        return [entry.what for entry in self.record.timeline if entry.notify]
