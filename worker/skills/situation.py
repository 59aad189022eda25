"""A PR as `findings` and `post` need it: with what people have said in their reviews."""

from dataclasses import dataclass

from enqueue.targets import Target
from worker.assess import read
from worker.context import context
from worker.forges.errors import TokenRefused
from worker.policy.findings import Finding, Trust, open_findings
from worker.policy.pull import Feedback
from worker.policy.reading import Reading


@dataclass(frozen=True)
class Situation:
    reading: Reading
    trust: Trust

    @classmethod
    def of(cls, target: Target, with_feedback: bool = True) -> "Situation":
        reading, forge = read(target), context().forge(target.checkout)
        try:
            feedback = forge.feedback(reading.pull) if with_feedback else None
        except TokenRefused:  # A token that can read only the comments still serves the protocol.
            feedback = None
        return cls(
            reading, Trust(reading.pull, feedback or Feedback([], [], frozenset()), forge.settings.trusted_authors)
        )

    @property
    def findings(self) -> list[Finding]:
        return open_findings(self.reading, self.trust)
