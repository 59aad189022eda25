"""The part of `init` that is about working unattended: `--autopilot`, and registering a checkout for adoption."""

import os
import shlex
import time
from collections.abc import Iterator

from enqueue.config import Config
from enqueue.ledger import registrations
from enqueue.ledger.registrations import Registration, UnreadableRegistration
from enqueue.settings import PREFIX, Settings
from enqueue.targets import Checkout
from enqueue.text import plain
from enqueue.times import local
from worker.forges.errors import ForgeError
from worker.forges.registry import open_forge
from worker.policy.adoption import adopting_since, is_new
from worker.policy.tasks import AGENTS, agents_in_use
from worker.setup.config_file import set_setting

_FOR_ANY_FORGE: dict[str, object] = {"auto_review": True, "delay": "1m"}
_FOR_A_HOSTED_FORGE: dict[str, object] = {"auto_fix": ["ci", "feedback", "conflicts"], "adopt": True}


def turn_on_autopilot(checkout: Checkout, config: Config) -> Iterator[str]:
    address = checkout.repo.address
    is_script = checkout.repo.forge == "script"
    wanted = _FOR_ANY_FORGE | ({} if is_script else _FOR_A_HOSTED_FORGE)
    changed = [name for name, value in wanted.items() if config.overrides(address).get(name) != value]
    for name in changed:
        set_setting(config.path, name, wanted[name], repo=address)
    if changed:
        yield f"Autopilot is on for {address}: set {', '.join(changed)} in {config.path}."
    else:
        yield f"Autopilot is already on for {address}."
    for variable in (PREFIX + name.upper() for name in wanted):
        if os.environ.get(variable):
            yield f"But {variable} is set here, and wins over that file. Unset it for the service."
    if is_script:
        yield "A forge script cannot read CI or reviews, or list your PRs, so auto_fix and adopt are not available."
    yield what_it_may_cost(Config().for_repo(address))
    yield "To check that the token and the agent can do all this: pr-monitor doctor"


def what_it_may_cost(settings: Settings) -> str:
    limits = list(dict.fromkeys(AGENTS[kind].limit for kind in agents_in_use(settings)))
    *others, last = (f"{limit.most} {limit.of}" for limit in limits)
    sentences = [f"Agents now start without asking. A PR can get up to {', '.join(others)} and {last}."]
    if each := settings.run_budget_usd:
        total = each * sum(limit.most for limit in limits)
        sentences.append(f"At up to ${each:g} a run (run_budget_usd), that is at most about ${total:g}.")
    else:
        sentences.append("A run has no cap of its own, as run_budget_usd is 0.")
    if settings.repairs:
        sentences.append("Feedback from a person starts the count of repairs again.")
    if daily := settings.daily_budget_usd:
        sentences.append(f"All runs together stop at about ${daily:g} a day (daily_budget_usd).")
    else:
        sentences.append("A day has no cap, as daily_budget_usd is 0.")
    return " ".join(sentences)


def register(checkout: Checkout, config: Config, was_adopting: bool) -> Iterator[str]:
    """Register the checkout for adoption. This is done even if `adopt` is off, so that turning it on is enough."""
    settings = config.for_repo(checkout.repo.address)
    is_on = settings.adopt and checkout.repo.forge != "script"

    def change(known: Registration) -> dict[str, object]:
        since = adopting_since(is_on, known.adopt_since if was_adopting else None, time.time())
        return {"checkout": checkout, "adopt_since": since}

    try:
        registration = registrations.update(settings.home, checkout, change)
    except UnreadableRegistration:
        path = registrations.path_of(settings.home, checkout.repo.name)
        kept_at = path.replace(path.with_suffix(".damaged"))
        yield f"This checkout's registration could not be read. It is set aside as {kept_at}."
        registration = registrations.update(settings.home, checkout, change)
    if since := registration.adopt_since:
        yield f"The service follows each PR that you open from {local(since)} on."
        yield from _older_pulls(checkout, config, since)


def _older_pulls(checkout: Checkout, config: Config, since: float) -> Iterator[str]:
    try:
        older = [pull for pull in open_forge(checkout, config).own_pulls() if not is_new(pull, since)]
    except ForgeError as error:
        yield f"Your older open PRs could not be listed. {error} To follow one: enqueue-monitor NUMBER"
        return
    if older:
        yield "Your older open PRs are not adopted. To follow one, run its line in this checkout:"
    remote = "" if checkout.remote == "origin" else f" --remote {shlex.quote(checkout.remote)}"
    for pull in sorted(older, key=lambda pull: pull.number):
        yield f"  enqueue-monitor {pull.number}{remote}  # {plain(pull.title, 36)}"
