"""How each forge words a pull request, with the traps that the real one has."""

import hashlib
import json
import re
from urllib.parse import quote, unquote, urlencode

from tests.support.server import Reply


def _of(pulls, repo):
    return sorted((p for (name, _), p in list(pulls.items()) if name == repo.lower()), key=lambda p: p.updated_at)[::-1]


def _user_id(note):
    return 1 if note.login == "me" else 2


def _conditional(request, listing):
    tag = f'W/"{hashlib.sha256(json.dumps(listing).encode()).hexdigest()}"'
    unchanged = request.headers.get("if-none-match") == tag
    return Reply(b"" if unchanged else listing, 304 if unchanged else 200, {"ETag": tag})


def _moved(request, old, new):
    return Reply(b"", 301, {"Location": f"{request.path.replace(old, new, 1)}?{urlencode(request.query)}"})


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
            if new_name := pulls.new_names.get(listing[1].lower()):
                return _moved(request, f"/repos/{listing[1]}", f"/repos/{new_name}")
            return _conditional(request, [_rest_pull(pull) for pull in _of(pulls, listing[1])[:100]])
        if not request.path.endswith("/graphql"):
            raise KeyError
        given = request.json["variables"]
        repo = pulls.current_name(f"{given['owner']}/{given['name']}")
        if not (pull := pulls.get((repo, given["n"]))):
            error = {"type": "NOT_FOUND", "path": ["repository", "pullRequest"], "message": "Could not resolve"}
            return {"data": {"repository": {"pullRequest": None}}, "errors": [error]}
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
            "labels": {"nodes": [{"name": label} for label in pull.labels]},
            "comments": self._page(pull.notes, given.get("before"), self._note),
            "reviews": self._page(pull.reviews, given.get("reviewsBefore"), self._review),
        }
        repository = {"id": f"R_{pulls.id_of(repo)}", "nameWithOwner": pull.repo, "pullRequest": fields | pull.extra}
        return {"data": {"repository": repository}}

    def _page(self, notes, before, node_of):
        end = int(before or len(notes))
        start = max(end - 100, 0)
        return {
            "totalCount": len(notes),
            "pageInfo": {"hasPreviousPage": start > 0, "startCursor": str(start)},
            "nodes": [node_of(note) for note in notes[start:end]],
        }

    def _review(self, note):
        submitted_at = None if note.state == "pending" else note.created_at
        return {"state": note.state.upper(), "submittedAt": submitted_at} | self._note(note)

    def _note(self, note):
        author = {"author": {"__typename": "User", "login": note.login}, "viewerDidAuthor": note.login == "me"}
        times = {"createdAt": note.created_at, "lastEditedAt": note.edited_at}
        return {"body": note.body, **times, "authorAssociation": "NONE", **author} | note.extra


class Gitea:
    HOST, VARIABLE, API = "gitea.com", "GITEA_TOKEN", "/api/v1"
    REFUSAL = Reply({"message": "invalid token"}, 401)

    def answer(self, request, pulls):
        if request.path == "/api/v1/user":
            return {"id": 1, "login": "me"}
        repo, kind, number = re.match(r"/api/v1/repos/(.+?)/(pulls|issues)/?(\d*)", request.path).groups()
        if new_name := pulls.new_names.get(repo.lower()):
            return _moved(request, f"/repos/{repo}", f"/repos/{new_name}")
        if not number:
            return [_rest_pull(pull) for pull in _of(pulls, repo)[:50]]
        pull = pulls[repo.lower(), int(number)]
        if kind == "issues":
            return [self._note(note) | {"created_at": note.created_at} for note in pull.notes]
        if request.path.endswith("/reviews"):
            return self._reviews(request, pull.reviews)
        fields = _rest_pull(pull)
        fields["base"]["repo"] = {"id": pulls.id_of(repo), "full_name": pull.repo}
        mergeable = pull.mergeable != "conflicting" and not pull.draft
        return fields | {"mergeable": mergeable, "html_url": f"https://gitea.com/{repo}/pulls/{number}"}

    def _reviews(self, request, reviews):
        """Other people's pending reviews are taken out after paging, and stay in the total."""
        size, page = min(int(request.query.get("limit", 30)), 50), int(request.query.get("page", 1))
        on_page = reviews[(page - 1) * size : page * size]
        shown = [self._review(note) for note in on_page if note.state != "pending" or note.login == "me"]
        return Reply(shown, headers={"X-Total-Count": len(reviews)})

    def _review(self, note):
        state = {"pending": "PENDING", "approved": "APPROVED"}.get(note.state, "COMMENT")
        fields = {"state": state, "dismissed": note.state == "dismissed", "submitted_at": note.created_at}
        return self._note(note) | fields

    def _note(self, note):
        user = {"id": _user_id(note), "login": note.login}
        return {"body": note.body, "updated_at": note.edited_at or note.created_at, "user": user}


class GitLab:
    HOST, VARIABLE, API = "gitlab.com", "GITLAB_TOKEN", "/api/v4"
    REFUSAL = Reply({"message": "401 Unauthorized"}, 401)

    def answer(self, request, pulls):
        if request.path == "/api/v4/user":
            return {"id": 1, "username": "me"}
        repo, number, notes = re.match(r"/api/v4/projects/([^/]+)/merge_requests/?(\d*)(.*)", request.path).groups()
        if new_name := pulls.new_names.get(unquote(repo).lower()):
            return _moved(request, f"/projects/{repo}", f"/projects/{quote(new_name, safe='')}")
        if not number:
            return _conditional(request, [self._request(pull) for pull in _of(pulls, unquote(repo))[:100]])
        pull = pulls[unquote(repo).lower(), int(number)]
        if not notes:
            return {"project_id": pulls.id_of(unquote(repo))} | self._request(pull)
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
            "references": {"full": f"{pull.repo}!{pull.number}"},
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
        times = {"created_at": note.created_at, "updated_at": note.edited_at or note.created_at}
        return {"body": note.body, **times, "author": author, "system": False} | note.extra


class Azure:
    HOST, VARIABLE, API = "dev.azure.com", "AZURE_DEVOPS_EXT_PAT", "/org"
    REFUSAL = Reply(b"<html>Sign in</html>", 203, {"Content-Type": "text/html"})

    def answer(self, request, pulls):
        if request.path == "/org/_apis/connectionData":
            return {"authenticatedUser": {"id": "id-me", "providerDisplayName": "me"}}
        assert request.query["api-version"] == "7.1"
        project, name, rest = re.match(r"/org/([^/]+)/_apis/git/repositories/([^/]+)/?(.*)", request.path).groups()
        repo = self._resolve(f"{unquote(project)}/{unquote(name)}".lower(), pulls)
        own = _of(pulls, repo)
        match rest.lower().split("/"):
            case [""]:
                if not own:
                    raise KeyError
                return self._repository(own[0], pulls)
            case ["refs"]:
                refs = [{"name": f"refs/heads/{pull.branch}", "objectId": pull.head} for pull in own]
                return self._list([r for r in refs[::-1] if r["name"].startswith(f"refs/{request.query['filter']}")])
            case ["pullrequests"]:
                skip, top = int(request.query["$skip"]), int(request.query["$top"])
                active = [pull for pull in own if pull.state == "open"][skip : skip + top]
                return self._list([self._listed(pull, pulls) for pull in active])
            case [_, number, *part]:
                pull = {pull.number: pull for pull in pulls.values()}[int(number)]  # Whichever repository has it.
                if part == ["threads"]:
                    return self._list([{"isDeleted": False, "comments": [self._note(note)]} for note in pull.notes])
                return self._list(self._labels(pull)) if part else self._pull(pull, pulls)

    def _list(self, items):
        return {"count": len(items), "value": items}

    def _labels(self, pull):
        return [{"name": label, "active": True} for label in pull.labels]

    def _listed(self, pull, pulls):
        return self._pull(pull, pulls) | ({"labels": self._labels(pull)} if pull.labels else {})

    def _resolve(self, repo, pulls):
        """A project's old name still works. A repository's does not."""
        current = pulls.current_name(repo)
        if current.split("/")[1] != repo.split("/")[1]:
            raise KeyError
        return current

    def _repository(self, pull, pulls):
        project, name = pull.repo.split("/")
        return {"id": f"guid-{pulls.id_of(pull.repo)}", "name": name, "project": {"name": project}}

    def _pull(self, pull, pulls):
        return {
            "pullRequestId": pull.number,
            "title": pull.title,
            "isDraft": pull.draft,
            "sourceRefName": f"refs/heads/{pull.branch}",
            "targetRefName": f"refs/heads/{pull.base}",
            **({"forkSource": {"repository": {"name": "fork"}}} if pull.fork else {}),
            "repository": self._repository(pull, pulls),
            "status": {"open": "active", "closed": "abandoned", "merged": "completed"}[pull.state],
            "mergeStatus": {"mergeable": "succeeded", "conflicting": "conflicts", "unknown": "queued"}[pull.mergeable],
            "lastMergeSourceCommit": {"commitId": pull.head},
        } | pull.extra

    def _note(self, note):
        author = {"id": f"id-{note.login}", "uniqueName": f"{note.login}@example.com", "displayName": "me"}
        fields = {"content": note.body, "publishedDate": note.created_at, "commentType": "text", "author": author}
        fields["lastContentUpdatedDate"] = note.edited_at or note.created_at
        return {name: value for name, value in (fields | note.extra).items() if value is not None}


DIALECTS = {"github": GitHub(), "gitea": Gitea(), "gitlab": GitLab(), "azure": Azure()}
