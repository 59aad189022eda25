"""How each forge words a pull request, with the traps that the real one has."""

import hashlib
import json
import re
import zlib
from dataclasses import replace
from urllib.parse import quote, unquote, urlencode

from tests.support.server import Reply

PUSHERS = ("me", "teammate")


def _of(pulls, repo):
    return sorted((p for (name, _), p in list(pulls.items()) if name == repo.lower()), key=lambda p: p.updated_at)[::-1]


def _user_id(login):
    return 1 if login == "me" else zlib.crc32(login.encode())


def label_id(name):
    return zlib.crc32(name.encode())


def _with_thread_notes(pull):
    return [*pull.notes, *(note for thread in pull.threads for note in thread.notes)]


def _opinions(pull):
    """Each reviewer's latest, for the forges that keep only that."""
    return {note.login: note for note in pull.reviews if note.state not in ("commented", "pending")}


def _linked_page(request, items, size):
    page = int(request.query.get("page", 1))
    onward = f'<https://forge.example{request.path}?{urlencode(request.query | {"page": page + 1})}>; rel="next"'
    return Reply(items[(page - 1) * size : page * size], headers={"Link": onward} if page * size < len(items) else {})


def _conditional(request, listing):
    tag = f'W/"{hashlib.sha256(json.dumps(listing).encode()).hexdigest()}"'
    unchanged = request.headers.get("if-none-match") == tag
    return Reply(b"" if unchanged else listing, 304 if unchanged else 200, {"ETag": tag})


def _moved(request, old, new):
    return Reply(b"", 301, {"Location": f"{request.path.replace(old, new, 1)}?{urlencode(request.query)}"})


def _rest_pull(pull):
    head_repo = 2 if pull.fork else 1
    return {
        "number": pull.number,
        "title": pull.title,
        "draft": pull.draft,
        "updated_at": pull.updated_at,
        "state": "open" if pull.state == "open" else "closed",
        "merged_at": pull.updated_at if pull.state == "merged" else None,
        "labels": [{"name": label} for label in pull.labels],
        "head": {"sha": pull.head, "ref": pull.branch, "repo_id": head_repo, "repo": {"id": head_repo}},
        "base": {"ref": pull.base, "repo_id": 1, "repo": {"id": 1}},
        "user": {"id": _user_id(pull.author), "login": pull.author},
    }


class GitHub:
    HOST, VARIABLE, API = "github.com", "GH_TOKEN", ""
    REFUSAL = Reply({"message": "Bad credentials"}, 401)

    def answer(self, request, pulls):
        if request.path.endswith("/user"):
            return {"login": "me"}
        if repository := re.search(r"/repos/([^/]+/[^/]+)$", request.path):
            return {"full_name": pulls.current_name(repository[1]), "default_branch": "main"}
        if issue := re.search(r"/repos/(.+)/issues/(\d+)/labels$", request.path):
            return [{"name": label} for label in pulls[pulls.current_name(issue[1]), int(issue[2])].labels]
        if listing := re.search(r"/repos/(.+)/pulls$", request.path):
            if "head" in request.query:
                owner, _, branch = request.query["head"].partition(":")
                assert listing[1].startswith(f"{owner}/") and request.query["state"] == "open"
                return [_rest_pull(p) for p in _of(pulls, listing[1]) if (p.branch, p.state) == (branch, "open")]
            assert (request.query["sort"], request.query["direction"]) == ("updated", "desc")
            if new_name := pulls.new_names.get(listing[1].lower()):
                return _moved(request, f"/repos/{listing[1]}", f"/repos/{new_name}")
            return _conditional(request, [_rest_pull(pull) for pull in _of(pulls, listing[1])[:100]])
        if not request.path.endswith("/graphql"):
            raise KeyError
        given = request.json["variables"]
        if "thread" in given:
            thread = {f"PRRT_{each.id}": each for pull in pulls.values() for each in pull.threads}[given["thread"]]
            return {"data": {"node": {"comments": self._page(thread.notes, given["before"], self._thread_note)}}}
        repo = pulls.current_name(f"{given['owner']}/{given['name']}")
        if not (pull := pulls.get((repo, given["n"]))):
            error = {"type": "NOT_FOUND", "path": ["repository", "pullRequest"], "message": "Could not resolve"}
            return {"data": {"repository": {"pullRequest": None}}, "errors": [error]}
        if "reviewThreads" in request.json["query"]:
            threads = self._page(pull.threads, given.get("before"), self._thread)
            return {"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}}
        fields = {
            "author": {"__typename": "User", "login": pull.author},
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
        return {"state": note.state.upper(), "submittedAt": submitted_at} | self._rights(note) | self._note(note)

    def _rights(self, note):
        return {"authorCanPushToRepository": note.login in PUSHERS}

    def _thread(self, thread):
        place = {"path": thread.path or "README.md", "line": thread.line, "originalLine": thread.line}
        comments = self._page(thread.notes, None, self._thread_note)
        return {"id": f"PRRT_{thread.id}", "isResolved": thread.resolved, "comments": comments} | place

    def _thread_note(self, note):
        state = "PENDING" if note.state == "pending" else "SUBMITTED"
        return {"state": state, "pullRequestReview": self._rights(note)} | self._note(note)

    def _note(self, note):
        kind = "Bot" if note.login.endswith("[bot]") else "User"
        association = "COLLABORATOR" if note.login == "teammate" else "NONE"
        author = {
            "author": {"__typename": kind, "login": note.login.removesuffix("[bot]")},
            "viewerDidAuthor": note.login == "me",
        }
        times = {"createdAt": note.created_at, "lastEditedAt": note.edited_at}
        return {
            "id": f"C_{note.id}",
            "body": note.body,
            **times,
            "authorAssociation": association,
            **author,
        } | note.extra


class Gitea:
    HOST, VARIABLE, API = "gitea.com", "GITEA_TOKEN", "/api/v1"
    REFUSAL = Reply({"message": "invalid token"}, 401)

    def answer(self, request, pulls):
        if request.path == "/api/v1/user":
            return {"id": 1, "login": "me"}
        if re.fullmatch(r"/api/v1/repos/[^/]+/[^/]+", request.path):
            return {"default_branch": "main"}
        if request.path.endswith("/assignees"):
            return [{"id": _user_id(login), "login": login} for login in PUSHERS]
        repo, kind, number = re.match(r"/api/v1/repos/(.+?)/(pulls|issues)/?(\d*)", request.path).groups()
        if new_name := pulls.new_names.get(repo.lower()):
            return _moved(request, f"/repos/{repo}", f"/repos/{new_name}")
        if not number and request.query["state"] == "open":
            return _linked_page(request, [_rest_pull(pull) for pull in _of(pulls, repo) if pull.state == "open"], 50)
        if not number:
            return [_rest_pull(pull) for pull in _of(pulls, repo)[:50]]
        pull = pulls[repo.lower(), int(number)]
        if request.path.endswith("/labels"):
            return self.labels(pull)
        if review := re.search(r"/reviews/(\d+)/comments$", request.path):
            thread = {thread.id: thread for thread in pull.threads}[int(review[1])]
            return [self._thread_note(thread, note) for note in thread.notes]
        if kind == "issues":
            return [self._note(note) | {"created_at": note.created_at} for note in pull.notes]
        if request.path.endswith("/reviews"):
            return self._reviews(request, [*pull.reviews, *map(self._review_holding, pull.threads)])
        fields = _rest_pull(pull)
        fields["base"]["repo"] = {"id": pulls.id_of(repo), "full_name": pull.repo}
        mergeable = pull.mergeable != "conflicting" and not pull.draft
        return fields | {"mergeable": mergeable, "html_url": f"https://gitea.com/{repo}/pulls/{number}"}

    def labels(self, pull):
        return [{"id": label_id(label), "name": label} for label in pull.labels]

    def _review_holding(self, thread):
        return replace(thread.notes[0], body="", id=thread.id, extra={"comments_count": len(thread.notes)})

    def _thread_note(self, thread, note):
        resolver = {"id": 1, "login": "me"} if thread.resolved and note is thread.notes[0] else None
        place = {"path": thread.path or "README.md", "position": thread.line or 0, "original_position": 0}
        fields = {"created_at": note.created_at, "pull_request_review_id": thread.id, "resolver": resolver}
        return self._note(note) | place | fields

    def _reviews(self, request, reviews):
        """Other people's pending reviews are taken out after paging, and stay in the total."""
        size, page = min(int(request.query.get("limit", 30)), 50), int(request.query.get("page", 1))
        on_page = reviews[(page - 1) * size : page * size]
        shown = [self._review(note) for note in on_page if note.state != "pending" or note.login == "me"]
        return Reply(shown, headers={"X-Total-Count": len(reviews)})

    def _review(self, note):
        state = {"commented": "COMMENT", "pending": "PENDING", "approved": "APPROVED"}.get(
            note.state, "REQUEST_CHANGES"
        )
        fields = {"state": state, "dismissed": note.state == "dismissed", "submitted_at": note.created_at}
        return self._note(note) | fields | {"official": note.login in PUSHERS} | note.extra

    def _note(self, note):
        user = {"id": _user_id(note.login), "login": note.login}
        return {"id": note.id, "body": note.body, "updated_at": note.edited_at or note.created_at, "user": user}


class GitLab:
    HOST, VARIABLE, API = "gitlab.com", "GITLAB_TOKEN", "/api/v4"
    REFUSAL = Reply({"message": "401 Unauthorized"}, 401)

    def answer(self, request, pulls):
        if request.path == "/api/v4/user":
            return {"id": 1, "username": "me"}
        if project := re.fullmatch(r"/api/v4/projects/([^/]+)", request.path):
            return {"id": pulls.id_of(pulls.current_name(unquote(project[1]))), "default_branch": "main"}
        if member := re.search(r"/members/all/(\d+)$", request.path):
            levels = {_user_id("me"): 40, _user_id("teammate"): 30, _user_id("reporter"): 20}
            return {"access_level": levels[int(member[1])]}
        repo, number, part = re.match(r"/api/v4/projects/([^/]+)/merge_requests/?(\d*)(.*)", request.path).groups()
        if new_name := pulls.new_names.get(unquote(repo).lower()):
            return _moved(request, f"/projects/{repo}", f"/projects/{quote(new_name, safe='')}")
        if branch := request.query.get("source_branch"):
            assert request.query["state"] == "opened"
            return [self._request(p) for p in _of(pulls, unquote(repo)) if (p.branch, p.state) == (branch, "open")]
        if not number:
            return _conditional(request, [self._request(pull) for pull in _of(pulls, unquote(repo))[:100]])
        pull = pulls[unquote(repo).lower(), int(number)]
        if not part:
            return {"project_id": pulls.id_of(unquote(repo))} | self._request(pull)
        if part == "/reviewers":
            return [self._reviewer(note) for note in _opinions(pull).values()]
        size = min(int(request.query.get("per_page", 20)), 100)
        if part == "/discussions":
            plain = [{"id": f"d{note.id}", "individual_note": True, "notes": [self._note(note)]} for note in pull.notes]
            return _linked_page(request, [*plain, *map(self._discussion, pull.threads)], size)
        notes = list(map(self._note, _with_thread_notes(pull)))
        return _linked_page(request, notes if request.query.get("sort") == "asc" else notes[::-1], size)

    def _reviewer(self, note):
        state = {"changes_requested": "requested_changes", "approved": "approved"}.get(note.state, "unreviewed")
        return {"user": self._note(note)["author"], "state": state, "created_at": note.created_at}

    def _discussion(self, thread):
        position = {"new_path": thread.path, "new_line": thread.line} if thread.path else None
        fields = {"resolvable": True, "resolved": thread.resolved, "position": position}
        notes = [fields | self._note(note) for note in thread.notes]
        return {"id": f"d{thread.id}", "individual_note": False, "notes": notes}

    def _request(self, pull):
        status, detail = {
            "mergeable": ("can_be_merged", "mergeable"),
            "conflicting": ("cannot_be_merged", "not_approved"),
            "unknown": ("checking", "checking"),
        }[pull.mergeable]
        return {
            "iid": pull.number,
            "author": {"id": _user_id(pull.author), "username": pull.author},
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
        author = {"id": _user_id(note.login), "username": note.login}
        times = {"created_at": note.created_at, "updated_at": note.edited_at or note.created_at}
        return {"id": note.id, "body": note.body, **times, "author": author, "system": False} | note.extra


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
                if not own and not pulls.bare_of(repo):
                    raise KeyError
                return self._repository(own[0].repo if own else repo, pulls) | {"defaultBranch": "refs/heads/main"}
            case ["refs"]:
                refs = [{"name": f"refs/heads/{pull.branch}", "objectId": pull.head} for pull in own]
                return self._list([r for r in refs[::-1] if r["name"].startswith(f"refs/{request.query['filter']}")])
            case ["pullrequests"] if ref := request.query.get("searchCriteria.sourceRefName"):
                assert request.query["searchCriteria.status"] == "active"
                found = [pull for pull in own if (f"refs/heads/{pull.branch}", pull.state) == (ref, "open")]
                return self._list([self._listed(pull, pulls) for pull in found])
            case ["pullrequests"]:
                skip, top = int(request.query["$skip"]), int(request.query["$top"])
                active = [pull for pull in own if pull.state == "open"][skip : skip + top]
                return self._list([self._listed(pull, pulls) for pull in active])
            case [_, number, *part]:
                pull = {pull.number: pull for pull in pulls.values()}[int(number)]  # Whichever repository has it.
                if part == ["threads"]:
                    return self._list([*map(self._lone_comment, pull.notes), *map(self._thread, pull.threads)])
                return self._list(self._labels(pull)) if part else self._pull(pull, pulls)

    def _list(self, items):
        return {"count": len(items), "value": items}

    def _lone_comment(self, note):
        status = {"status": note.status} if note.status else {}
        return {"id": note.id, "isDeleted": False, "comments": [{"id": 1} | self._note(note)]} | status

    def _thread(self, thread):
        start = {"line": thread.line, "offset": 1} if thread.line else None
        return {
            "id": thread.id,
            "status": "fixed" if thread.resolved else "active",
            "threadContext": {"filePath": f"/{thread.path}", "rightFileStart": start} if thread.path else None,
            "comments": [{"id": place} | self._note(note) for place, note in enumerate(thread.notes, 1)],
        }

    def _reviewers(self, pull):
        votes = {"teammate": 0}
        for login, note in _opinions(pull).items():
            votes[login] = {"changes_requested": -5, "approved": 10}.get(note.state, 0)
        return [
            self._account(login) | {"vote": vote, "isRequired": login == "teammate"} for login, vote in votes.items()
        ]

    def _account(self, login):
        return {"id": f"id-{login}", "uniqueName": f"{login}@example.com", "displayName": "me"}

    def _labels(self, pull):
        return [{"id": f"guid-{label_id(label)}", "name": label, "active": True} for label in pull.labels]

    def _listed(self, pull, pulls):
        return self._pull(pull, pulls) | ({"labels": self._labels(pull)} if pull.labels else {})

    def _resolve(self, repo, pulls):
        """A project's old name still works. A repository's does not."""
        current = pulls.current_name(repo)
        if current.split("/")[1] != repo.split("/")[1]:
            raise KeyError
        return current

    def _repository(self, repo, pulls):
        project, name = repo.split("/")
        return {"id": f"guid-{pulls.id_of(repo)}", "name": name, "project": {"name": project}}

    def _pull(self, pull, pulls):
        return {
            "pullRequestId": pull.number,
            "title": pull.title,
            "isDraft": pull.draft,
            "sourceRefName": f"refs/heads/{pull.branch}",
            "targetRefName": f"refs/heads/{pull.base}",
            **({"forkSource": {"repository": {"name": "fork"}}} if pull.fork else {}),
            "repository": self._repository(pull.repo, pulls),
            "createdBy": self._account(pull.author),
            "creationDate": "2026-01-01T09:00:00Z",
            "reviewers": self._reviewers(pull),
            "status": {"open": "active", "closed": "abandoned", "merged": "completed"}[pull.state],
            "mergeStatus": {"mergeable": "succeeded", "conflicting": "conflicts", "unknown": "queued"}[pull.mergeable],
            "lastMergeSourceCommit": {"commitId": pull.head},
        } | pull.extra

    def _note(self, note):
        author = self._account(note.login)
        fields = {"content": note.body, "publishedDate": note.created_at, "commentType": "text", "author": author}
        fields["lastContentUpdatedDate"] = note.edited_at or note.created_at
        return {name: value for name, value in (fields | note.extra).items() if value is not None}


DIALECTS = {"github": GitHub(), "gitea": Gitea(), "gitlab": GitLab(), "azure": Azure()}
