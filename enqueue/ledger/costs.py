"""What each attempt cost, so that a resumed session is charged once."""

from enqueue.ledger.events import Usage
from enqueue.ledger.records import Run


def earlier_attempts(runs: list[Run]) -> list[Run]:
    """Those whose session the last run resumed."""
    session = runs[-1].session
    return [run for run in runs[:-1] if session and run.session == session]


def with_cost(runs: list[Run], usage: Usage) -> list[Run]:
    """The runs, with the last one's usage entered.

    Claude Code's total includes every earlier attempt of the session that ended in an orderly way. An attempt
    that was killed reported no cost. It is estimated from its tokens, at the price that this one reports.
    """
    *others, last = runs
    if usage.total_cost is None:
        return [*others, last.model_copy(update={"tokens": usage.own_tokens})]
    earlier = earlier_attempts(runs)
    reported = [run for run in earlier if run.cost_usd is not None and not run.cost_is_estimate]
    included = sum(run.cost_usd or 0 for run in reported)
    tokens_unexplained = usage.total_tokens - usage.own_tokens - sum(run.tokens for run in reported)

    estimates = {}
    for run in earlier if usage.total_tokens else []:
        if run not in reported:
            estimate = run.tokens * usage.total_cost / usage.total_tokens
            estimates[run.id] = run.model_copy(update={"cost_usd": estimate, "cost_is_estimate": True})
            if run.tokens <= tokens_unexplained:  # It had time to save its total, but not to print it.
                included, tokens_unexplained = included + estimate, tokens_unexplained - run.tokens
    # A total below what it should include comes from an agent that counts each attempt by itself.
    cost = usage.total_cost - included if usage.total_cost >= included - 1e-9 else usage.total_cost
    last = last.model_copy(update={"cost_usd": round(max(cost, 0), 6), "tokens": usage.own_tokens})
    return [*(estimates.get(run.id, run) for run in others), last]
