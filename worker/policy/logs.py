"""Cutting a CI log down to the part around its failure."""


def around_the_failure(log: str) -> str:
    return log[-6000:]
