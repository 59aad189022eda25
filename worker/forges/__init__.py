"""One file for each forge, each turning its API into a `PullRequest`. They only ever read."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from enqueue.config import Config
    from enqueue.records import Checkout
    from worker.forges.base import Forge


def open_forge(checkout: "Checkout", config: "Config") -> "Forge":
    from worker.forges import registry

    return registry.open_forge(checkout, config)
