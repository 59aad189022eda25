"""Which adapter reads which forge."""

from enqueue.config import Config
from enqueue.targets import Checkout
from worker.forges.azure import Azure
from worker.forges.base import Forge
from worker.forges.gitea import Gitea
from worker.forges.github import GitHub
from worker.forges.gitlab import GitLab
from worker.forges.script import Script

_FORGES: dict[str, type[Forge]] = {"github": GitHub, "azure": Azure, "gitlab": GitLab, "gitea": Gitea, "script": Script}


def open_forge(checkout: Checkout, config: Config) -> Forge:
    return _FORGES[checkout.repo.forge](checkout, config)
