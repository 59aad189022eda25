"""Gitea: the pull request, then all of its comments."""

import os
import time
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from platformdirs import user_config_path

from worker.forges.base import bounded, listed
from worker.forges.github import glance_of, glances
from worker.forges.http import HttpForge
from worker.forges.tokens import TokenSources
from worker.policy.obstacles import Obstacle
from worker.policy.pull import Glance, Mergeable, PullRequest

_CONFIRMATIONS = 3


def _ask_tea(host: str) -> str:
    """tea has no command that prints a token, so read its file of logins."""
    import yaml

    for path in (user_config_path("tea") / "config.yml", Path(os.path.expanduser("~/.tea/tea.yml"))):
        try:
            logins = yaml.safe_load(path.read_bytes())["logins"]
            return next(str(login["token"]) for login in logins if urlsplit(login["url"]).hostname == host)
        except (OSError, yaml.YAMLError, LookupError, TypeError, StopIteration):
            continue
    return ""


class Gitea(HttpForge):
    tokens = TokenSources(["GITEA_TOKEN", "FORGEJO_TOKEN"], "tea", _ask_tea)

    def default_api(self) -> str:
        return f"{self.repo.site}/api/v1"

    @cached_property
    def _me(self) -> Any:
        try:
            return self.http.get("/user")
        except Obstacle as refusal:  # That needs read:user. OpenID Connect tells any token whose it is.
            if "read:user" not in str(refusal):
                raise
            try:
                claims = self.http.get("/../../login/oauth/userinfo")
            except Obstacle as obstacle:
                raise (obstacle if obstacle.decision.action == "wait" else refusal) from None
            return {"id": int(claims["sub"]), "login": claims["preferred_username"]}

    def _read(self, number: int) -> PullRequest:
        repo = f"/repos/{quote(self.repo.slug)}"
        pull, mergeable = self._settled(f"{repo}/pulls/{number}")
        return PullRequest(
            **vars(glance_of(pull)),
            repo=(pull["base"].get("repo") or {}).get("full_name", self.repo.slug),
            number=number,
            title=pull.get("title", ""),
            url=pull.get("html_url", ""),
            fork=pull["head"]["repo_id"] != pull["base"]["repo_id"],
            mergeable=mergeable,
            branch=pull["head"]["ref"],
            base=pull["base"]["ref"],
            comments=bounded(
                self._comment(c["created_at"], c["body"], [c["user"]["login"]], c["user"]["id"] == self._me["id"])
                for c in listed(self.http.get(f"{repo}/issues/{number}/comments"))  # It is never paged.
            ),
        )

    def _settled(self, path: str) -> tuple[Any, Mergeable]:
        """`mergeable` is also false for a draft, and for a moment after any push. A conflict stays false."""
        for confirmation in range(_CONFIRMATIONS + 1):
            time.sleep(1 if confirmation else 0)
            pull = self.http.get(path)
            if pull["mergeable"]:
                return pull, "mergeable"
            if pull.get("draft") or pull["state"] != "open":
                return pull, "unknown"
        return pull, "conflicting"

    def _glance(self, numbers: Collection[int]) -> dict[int, Glance]:
        path = f"/repos/{quote(self.repo.slug)}/pulls?state=all&sort=recentupdate&limit=50"
        return self.http.get_if_changed(path, glances)

    def _account(self) -> str:
        return str(self._me["login"])
