"""How GitHub answers a read and performs a write, with the traps that the real one has.

`token_lacks` may also hold "read-issues" and "read-threads".
"""

import re
from urllib.parse import unquote

from tests.support.dialects import github_ci
from tests.support.dialects.common import (
    PUSHERS,
    Refusal,
    add_label,
    add_reply,
    conditional,
    current_pull,
    moved,
    open_pull,
    page_of,
    post_note,
    pulls_of,
    remove_label,
    rest_pull,
    set_resolved,
)
from tests.support.server import Reply


class GitHub:
    HOST, VARIABLE, API = "github.com", "GH_TOKEN", ""

    def refusal(self, request):
        return Reply({"message": "Bad credentials"}, 401)

    def answer(self, request, pulls):
        if request.path.endswith("/user"):
            return {"login": "me"}
        if repository := re.search(r"/repos/([^/]+/[^/]+)$", request.path):
            fields = {"full_name": pulls.current_name(repository[1]), "default_branch": "main", "private": False}
            # Only a classic token tells that it cannot write.
            return Reply(fields, headers={"X-OAuth-Scopes": "gist, read:org"} if pulls.token_lacks == {"post"} else {})
        if ci := re.search(r"/repos/([^/]+/[^/]+)/((?:commits|actions)/.+)", request.path):
            return github_ci.answer(request, pulls, pulls.current_name(ci[1]), ci[2])
        if listing := re.search(r"/repos/([^/]+/[^/]+)/issues$", request.path):
            github_ci.refuse_without(pulls, "read-issues")
            issue = {"number": 1, "title": "A bug", "html_url": f"https://github.com/{listing[1]}/issues/1"}
            issue |= {"created_at": "2026-01-01T00:00:00Z", "user": {"login": "me"}}
            listed = [issue, *self._open_pulls(pulls, listing[1])]
            own = [each for each in listed if each["user"]["login"] == request.query["creator"]]
            return conditional(request, page_of(request, own, 100))
        if issue := re.search(r"/repos/(.+)/issues/(\d+)/labels$", request.path):
            return [{"name": label} for label in pulls[pulls.current_name(issue[1]), int(issue[2])].labels]
        if listing := re.search(r"/repos/(.+)/pulls$", request.path):
            if "head" in request.query:
                owner, _, branch = request.query["head"].partition(":")
                assert listing[1].startswith(f"{owner}/") and request.query["state"] == "open"
                return [rest_pull(p) for p in pulls_of(pulls, listing[1]) if (p.branch, p.state) == (branch, "open")]
            if request.query["state"] == "open":
                return conditional(request, page_of(request, self._open_pulls(pulls, listing[1]), 100))
            assert (request.query["sort"], request.query["direction"]) == ("updated", "desc")
            if new_name := pulls.new_names.get(listing[1].lower()):
                return moved(request, f"/repos/{listing[1]}", f"/repos/{new_name}")
            return conditional(request, [rest_pull(pull) for pull in pulls_of(pulls, listing[1])[:100]])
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
        threads = {}
        if "reviewThreads" in request.json["query"]:
            if "read-threads" in pulls.token_lacks:
                error = {"type": "FORBIDDEN", "message": "Resource not accessible by personal access token"}
                return {"data": {"repository": {"pullRequest": None}}, "errors": [error]}
            threads = {"reviewThreads": self._page(pull.threads, given.get("before"), self._thread)}
        if "headRefOid" not in request.json["query"]:
            return {"data": {"repository": {"pullRequest": threads}}}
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
            **threads,
        }
        repository = {"id": f"R_{pulls.id_of(repo)}", "nameWithOwner": pull.repo, "pullRequest": fields | pull.extra}
        return {"data": {"repository": repository}}

    def _open_pulls(self, pulls, repo):
        return [
            rest_pull(pull)
            | {"created_at": pull.created_at, "html_url": f"https://github.com/{pull.repo}/pull/{pull.number}"}
            for pull in pulls_of(pulls, pulls.current_name(repo))
            if pull.state == "open"
        ]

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
        review = {"state": note.state.upper()} | self._rights(note)
        return {"state": state, "pullRequestReview": review} | self._note(note)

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


class GitHubWriter:
    TOO_LONG = "Body is too long (maximum is 65536 characters)"

    def perform(self, request, pulls):
        if rerun := re.search(r"/repos/([^/]+/[^/]+)/actions/runs/(\d+)/rerun-failed-jobs$", request.path):
            return github_ci.rerun(pulls, pulls.current_name(rerun[1]), int(rerun[2]))
        github_ci.refuse_without(pulls, "post")
        if request.path.endswith("/graphql"):
            return self._mutate(request.json["query"], request.json["variables"], pulls)
        repo, rest = re.search(r"/repos/([^/]+/[^/]+)/(.*)", request.path).groups()
        repo, sent = current_pull(pulls, repo), request.json if request.body else {}
        if len(sent.get("body", "")) > 65_536:
            raise Refusal(422, message="Validation Failed", errors=[{"field": "body", "message": self.TOO_LONG}])
        match request.method, *rest.split("/"):
            case "POST", "pulls":
                pull = open_pull(pulls, repo, sent["head"], sent["base"], sent["title"], sent["body"], 422)
                return Reply({"number": pull.number}, 201)
            case "POST", "issues", number, "comments":
                return post_note(pulls[repo.lower(), int(number)], sent["body"])
            case "POST", "issues", number, "labels":
                pull = pulls[repo.lower(), int(number)]
                for name in sent["labels"]:
                    add_label(pull, name, str.lower)
            case "DELETE", "issues", number, "labels", name:
                pull = pulls[repo.lower(), int(number)]
                remove_label(pull, {label.lower(): label for label in pull.labels}[unquote(name).lower()])
            case _:
                raise KeyError
        return [{"name": label} for label in pull.labels]

    def _mutate(self, document, given, pulls):
        threads = {f"PRRT_{thread.id}": (pull, thread) for pull in pulls.values() for thread in pull.threads}
        if given["thread"] not in threads:
            raise Refusal(200, errors=[{"type": "NOT_FOUND", "message": "Could not resolve to a node"}])
        if "resolveReviewThread" in document:
            set_resolved(*threads[given["thread"]], True)
            return {"data": {"resolveReviewThread": {"clientMutationId": None}}}
        if len(given["body"]) > 65_536:
            raise Refusal(200, errors=[{"type": "UNPROCESSABLE", "message": self.TOO_LONG}])
        add_reply(*threads[given["thread"]], given["body"])
        return {"data": {"addPullRequestReviewThreadReply": {"clientMutationId": None}}}
