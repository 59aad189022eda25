"""A run: decide again, take the claim, start the agent, and let the forge judge what it did."""

from typing import Any

from enqueue.records import Record, Role, Target
from worker.agent.supervise import recover, run_agent
from worker.jobs.assess import assess, faults_as_obstacles
from worker.jobs.context import context
from worker.jobs.launching import Launching, occupy
from worker.jobs.report import SUPERSEDED, Superseded, report
from worker.jobs.workplace import workplace
from worker.policy.decision import Decision
from worker.policy.obstacles import Obstacle
from worker.policy.outcome import PULL
from worker.workspace.merge import merge_and_push


def run(named: dict[str, Any], role: Role, job_id: str) -> str:
    target = Target(**named)
    record = context().ledger.record(target)
    try:
        launching = Launching(record, job_id)
        if not record.running:
            if instead := _act(launching, record):
                return report(target, instead)
        elif not launching.launch.ending:  # Its worker died. A run that was claimed is never started again.
            launching.ended(*recover(record.running, launching.settings))
        return report(target, launching.judge())
    except Superseded:
        return SUPERSEDED


def _act(launching: Launching, record: Record) -> Decision | None:
    """None once an agent has run. Otherwise what was decided in its place."""
    target, role, reading = launching.launch.target, launching.launch.role, None
    try:
        with faults_as_obstacles():
            seen = assess(context(), target, role, record.model_copy(update={"launch": None}))
            reading = seen.reading
            if not seen.plan:
                return launching.settle(seen.final, reading)
            action = seen.decision.action
            with (
                occupy(f"{target.checkout.repo.name} {reading.pull.branch}"),
                workplace(target, seen.plan, action, launching.show_activity, launching.called_off) as place,
            ):
                if action == "merge":
                    launching.claim(seen)
                    commit = merge_and_push(
                        place.folder, seen.plan, place.environment, launching.settings.agent_timeout
                    )
                    message = (
                        f"Merged {reading.pull.base} into {reading.pull.branch} as {commit[:7]}, and pushed it. {PULL} "
                        f"It needs a new review: enqueue-monitor {target.pr} --role review --delay 0"
                    )
                    return launching.settle(Decision("hold", "base-merged", message), reading)
                started = launching.claim_run(seen, place)
                report(target, f"{started.action} started in {started.folder}")
                launching.ended(
                    *run_agent(started, target.pr, launching.settings, place.environment, launching.called_off)
                )
                return None
    except Obstacle as obstacle:
        return launching.settle(obstacle.decision, reading)
