"""How each forge words its API."""

from tests.support.dialects.azure import Azure, AzureWriter
from tests.support.dialects.gitea import Gitea, GiteaWriter
from tests.support.dialects.github import GitHub, GitHubWriter
from tests.support.dialects.gitlab import GitLab, GitLabWriter

DIALECTS = {"github": GitHub(), "gitea": Gitea(), "gitlab": GitLab(), "azure": Azure()}
WRITERS = {"github": GitHubWriter(), "gitea": GiteaWriter(), "gitlab": GitLabWriter(), "azure": AzureWriter()}
