"""How each forge words a pull request, with the traps that the real one has."""

import hashlib
import json
import re
from urllib.parse import unquote, urlencode

from tests.support.server import Reply


def _of(pulls, repo):
    return sorted((p for (name, _), p in list(pulls.items()) if name == repo.lower()), key=lambda p: p.updated_at)[::-1]


def _user_id(note):
    return 1 if note.login == "me" else 2


def _conditional(request, listing):
    tag = f'W/"{hashlib.sha256(json.dumps(listing).encode()).hexdigest()}"'
    unchanged = request.headers.get("if-none-match") == tag
    return Reply(b"" if unchanged else listing, 304 if unchanged else 200, {"ETag": tag})


def _rest_pull(pull):
    return {
        "number": pull.number,
        "title": pull.title,
        "draft": pull.draft,
        "updated_at": pull.updated_at,
        "state": "open" if pull.state == "open" else "closed",
        "merged_at": pull.updated_at if pull.state == "merged" else None,
        "labels": [{"name": label} for label in pull.labels],
        "head": {"sha": pull.head, "ref": pull.branch, "repo_id": 2 if pull.fork else 1},
        "base": {"ref": pull.base, "repo_id": 1},
    }


class GitHub:
    HOST, VARIABLE, API = "github.com", "GH_TOKEN", ""
    REFUSAL = Reply({"message": "Bad credentials"}, 401)

    def answer(self, request, pulls):
        if request.path.endswith("/user"):
            return {"login": "me"}
        if listing := re.search(r"/repos/(.+)/pulls$", request.path):
            assert (request.query["sort"], request.query["direction"]) == ("updated", "desc")
            return _conditional(request, [_rest_pull(pull) for pull in _of(pulls, listing[1])[:100]])
        if not request.path.endswith("/graphql"):
            raise KeyError
        given = request.json["variables"]
        if not (pull := pulls.get((f"{given['owner']}/{given['name']}".lower(), given["n"]))):
            error = {"type": "NOT_FOUND", "path": ["repository", "pullRequest"], "message": "Could not resolve"}
            return {"data": {"repository": {"pullRequest": None}}, "errors": [error]}
        labels, notes = pull.labels, pull.notes
        end = int(given.get("before") or len(notes))
        start = max(end - 100, 0)
        fields = {
            "title": pull.title,
            "updatedAt": pull.updated_at,
            "state": pull.state.upper(),
            "isDraft": pull.draft,
            "headRefOid": pull.head,
            "headRefName": pull.branch,
            "baseRefName": pull.base,
            "mergeable": pull.mergeable.upper(),
            "isCrossRepository": pull.fork,
            "url": f"https://github.com/{pull.repo}/pull/{pull.number}",
            "labels": {"nodes": [{"name": label} for label in labels]},
            "comments": {
                "totalCount": len(notes),
                "pageInfo": {"hasPreviousPage": start > 0, "startCursor": str(start)},
                "nodes": [self._note(note) for note in notes[start:end]],
            },
        }
        return {"data": {"repository": {"nameWithOwner": pull.repo, "pullRequest": fields | pull.extra}}}

    def _note(self, note):
        author = {"author": {"__typename": "User", "login": note.login}, "viewerDidAuthor": note.login == "me"}
        return {"body": note.body, "createdAt": note.created_at, "authorAssociation": "NONE", **author} | note.extra


class Gitea:
    HOST, VARIABLE, API = "gitea.com", "GITEA_TOKEN", "/api/v1"
    REFUSAL = Reply({"message": "invalid token"}, 401)

    def answer(self, request, pulls):
        if request.path == "/api/v1/user":
            return {"id": 1, "login": "me"}
        repo, kind, number = re.match(r"/api/v1/repos/(.+?)/(pulls|issues)/?(\d*)", request.path).groups()
        if not number:
            return [_rest_pull(pull) for pull in _of(pulls, repo)[:50]]
        pull = pulls[repo.lower(), int(number)]
        if kind == "pulls":
            mergeable = pull.mergeable != "conflicting" and not pull.draft
            return _rest_pull(pull) | {"mergeable": mergeable, "html_url": f"https://gitea.com/{repo}/pulls/{number}"}
        return [
            {"body": note.body, "created_at": note.created_at, "user": {"id": _user_id(note), "login": note.login}}
            for note in pull.notes
        ]


class GitLab:
    HOST, VARIABLE, API = "gitlab.com", "GITLAB_TOKEN", "/api/v4"
    REFUSAL = Reply({"message": "401 Unauthorized"}, 401)

    def answer(self, request, pulls):
        if request.path == "/api/v4/user":
            return {"id": 1, "username": "me"}
        repo, number, notes = re.match(r"/api/v4/projects/([^/]+)/merge_requests/?(\d*)(.*)", request.path).groups()
        if not number:
            return _conditional(request, [self._request(pull) for pull in _of(pulls, unquote(repo))[:100]])
        pull = pulls[unquote(repo).lower(), int(number)]
        if not notes:
            return self._request(pull)
        size, page = min(int(request.query.get("per_page", 20)), 100), int(request.query.get("page", 1))
        ordered = pull.notes if request.query.get("sort") == "asc" else pull.notes[::-1]
        onward = f'<https://gitlab.com{request.path}?{urlencode(request.query | {"page": page + 1})}>; rel="next"'
        shown = [self._note(note) for note in ordered[(page - 1) * size : page * size]]
        return Reply(shown, headers={"Link": onward} if page * size < len(ordered) else {})

    def _request(self, pull):
        status, detail = {
            "mergeable": ("can_be_merged", "mergeable"),
            "conflicting": ("cannot_be_merged", "not_approved"),
            "unknown": ("checking", "checking"),
        }[pull.mergeable]
        return {
            "iid": pull.number,
            "title": pull.title,
            "draft": pull.draft,
            "updated_at": pull.updated_at,
            "state": "opened" if pull.state == "open" else pull.state,
            "labels": pull.labels,
            "sha": pull.head,
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "source_project_id": 2 if pull.fork else 1,
            "target_project_id": 1,
            "merge_status": status,
            "detailed_merge_status": detail,
            "has_conflicts": status == "cannot_be_merged",
            "web_url": f"https://gitlab.com/{pull.repo}/-/merge_requests/{pull.number}",
        } | pull.extra

    def _note(self, note):
        author = {"id": _user_id(note), "username": note.login}
        return {"body": note.body, "created_at": note.created_at, "author": author, "system": False} | note.extra


class Azure:
    HOST, VARIABLE, API = "dev.azure.com", "AZURE_DEVOPS_EXT_PAT", "/org"
    REFUSAL = Reply(b"<html>Sign in</html>", 203, {"Content-Type": "text/html"})

    def answer(self, request, pulls):
        if request.path == "/org/_apis/connectionData":
            return {"authenticatedUser": {"id": "id-me", "providerDisplayName": "me"}}
        assert request.query["api-version"] == "7.1"
        project, name, rest = re.match(r"/org/([^/]+)/_apis/git/repositories/([^/]+)/(.*)", request.path).groups()
        own = _of(pulls, f"{unquote(project)}/{unquote(name)}")
        match rest.lower().split("/"):
            case ["refs"]:
                refs = [{"name": f"refs/heads/{pull.branch}", "objectId": pull.head} for pull in own]
                return self._list([r for r in refs[::-1] if r["name"].startswith(f"refs/{request.query['filter']}")])
            case ["pullrequests"]:
                skip, top = int(request.query["$skip"]), int(request.query["$top"])
                active = [pull for pull in own if pull.state == "open"][skip : skip + top]
                return self._list([self._pull(p) | ({"labels": self._labels(p)} if p.labels else {}) for p in active])
            case [_, number, *part]:
                pull = {pull.number: pull for pull in pulls.values()}[int(number)]  # Whichever repository has it.
                if part == ["threads"]:
                    return self._list([{"isDeleted": False, "comments": [self._note(note)]} for note in pull.notes])
                return self._list(self._labels(pull)) if part else self._pull(pull)

    def _list(self, items):
        return {"count": len(items), "value": items}

    def _labels(self, pull):
        return [{"name": label, "active": True} for label in pull.labels]

    def _pull(self, pull):
        project, name = pull.repo.split("/")
        return {
            "pullRequestId": pull.number,
            "title": pull.title,
            "isDraft": pull.draft,
            "sourceRefName": f"refs/heads/{pull.branch}",
            "targetRefName": f"refs/heads/{pull.base}",
            **({"forkSource": {"repository": {"name": "fork"}}} if pull.fork else {}),
            "repository": {"name": name, "project": {"name": project}},
            "status": {"open": "active", "closed": "abandoned", "merged": "completed"}[pull.state],
            "mergeStatus": {"mergeable": "succeeded", "conflicting": "conflicts", "unknown": "queued"}[pull.mergeable],
            "lastMergeSourceCommit": {"commitId": pull.head},
        } | pull.extra

    def _note(self, note):
        author = {"id": f"id-{note.login}", "uniqueName": f"{note.login}@example.com", "displayName": "me"}
        fields = {"content": note.body, "publishedDate": note.created_at, "commentType": "text", "author": author}
        return {name: value for name, value in (fields | note.extra).items() if value is not None}


DIALECTS = {"github": GitHub(), "gitea": Gitea(), "gitlab": GitLab(), "azure": Azure()}
