"""A notification. It has a queue of its own, so a dead target delays no tick."""

from worker.jobs.context import context, log


def notify(address: str, heading: str, body: str) -> None:
    urls = context().config.for_repo(address).notify
    if not urls:
        return
    import apprise  # It is large, and many people set no target.

    for position, url in enumerate(urls, start=1):
        target = apprise.Apprise()
        if not (target.add(url) and target.notify(body, heading, body_format=apprise.NotifyFormat.TEXT)):
            log.warning("%s: notify target %d did not take the message", heading, position)  # Its URL is a secret.
