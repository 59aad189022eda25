"""How Azure DevOps answers a read and performs a write, with the traps that the real one has."""

import re
from urllib.parse import unquote

from tests.support.dialects.azure_ci import NO_SCOPE, AzureCi, listing, tips
from tests.support.dialects.common import (
    Refusal,
    add_label,
    add_reply,
    current_pull,
    label_id,
    open_pull,
    opinions,
    post_note,
    pulls_of,
    remove_label,
    set_resolved,
    thread_of,
)
from tests.support.server import Reply

NO_TENANT = "00000000-0000-0000-0000-000000000000"
SIGN_IN_PAGE = Reply(b"<html>Sign in</html>", 203, {"Content-Type": "text/html"})
VOTES = {"changes_requested": -5, "approved": 10, "dismissed": 0}


class Azure:
    HOST, VARIABLE, API = "dev.azure.com", "AZURE_DEVOPS_EXT_PAT", "/org"

    def refusal(self, request):
        """It names the organisation's tenant. This one is of personal accounts, and has none."""
        tenant = {"X-VSS-ResourceTenant": NO_TENANT}
        if request.headers.get("x-tfs-fedauthredirect") == "Suppress":
            return Reply({"message": "TF400813: The user is not authorized to access this resource."}, 401, tenant)
        return SIGN_IN_PAGE

    def answer(self, request, pulls):
        if request.path == "/org/_apis/connectionData":
            return {"authenticatedUser": {"id": "id-me", "providerDisplayName": "me"}}
        if ci := re.fullmatch(r"/org/[^/]+/_apis/((?:policy|build)/.*)", request.path):
            return AzureCi(pulls).answer(request, ci[1].split("/"))
        assert request.query["api-version"] == "7.1"
        project, name, rest = re.match(r"/org/([^/]+)/_apis/git/repositories/([^/]+)/?(.*)", request.path).groups()
        repo = self._resolve(f"{unquote(project)}/{unquote(name)}".lower(), pulls)
        own = pulls_of(pulls, repo)
        match rest.lower().split("/"):
            case [""]:
                if not own and not pulls.bare_of(repo):
                    raise KeyError
                return self._repository(own[0].repo if own else repo, pulls) | {"defaultBranch": "refs/heads/main"}
            case ["refs"]:
                refs = [{"name": f"refs/heads/{branch}", "objectId": tip} for branch, tip in tips(own)]
                return listing([r for r in refs[::-1] if r["name"].startswith(f"refs/{request.query['filter']}")])
            case ["commits", commit, "statuses"]:
                return AzureCi(pulls).commit_statuses(own, commit)
            case ["pullrequests"] if ref := request.query.get("searchCriteria.sourceRefName"):
                assert request.query["searchCriteria.status"] == "active"
                found = [pull for pull in own if (f"refs/heads/{pull.branch}", pull.state) == (ref, "open")]
                return listing([self._listed(pull, pulls) for pull in found])
            case ["pullrequests"]:
                skip, top = int(request.query.get("$skip", 0)), int(request.query["$top"])
                creator = request.query.get("searchCriteria.creatorId")
                active = [pull for pull in own if pull.state == "open" and creator in (None, f"id-{pull.author}")]
                return listing([self._listed(pull, pulls) for pull in active[skip : skip + top]])
            case [_, number, *part]:
                pull = {pull.number: pull for pull in pulls.values()}[int(number)]  # Whichever repository has it.
                if part == ["threads"]:
                    votes = [self._vote_thread(note) for note in pull.reviews if note.state in VOTES]
                    return listing([*map(self._lone_comment, pull.notes), *map(self._thread, pull.threads), *votes])
                if part == ["statuses"]:
                    return AzureCi(pulls).statuses(pull)
                if part == ["iterations"]:
                    return AzureCi(pulls).iterations(pull)
                return listing(self._labels(pull)) if part else self._pull(pull, pulls)

    def _vote_thread(self, note):
        facts = {"ThreadType": "VoteUpdate", "VoteResult": str(VOTES[note.state]), "VotedByIdentity": "1"}
        comment = {"id": 1, "content": "voted", "commentType": "system", "author": self._account("service")}
        return {
            "id": note.id,
            "comments": [comment | {"publishedDate": note.created_at}],
            "properties": {f"CodeReview{key}": {"$type": "System.String", "$value": facts[key]} for key in facts},
            "identities": {"1": self._account(note.login)},
        }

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
        for login, note in opinions(pull).items():
            votes[login] = VOTES.get(note.state, 0)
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
        return {"id": f"guid-{pulls.id_of(repo)}", "name": name, "project": {"id": "project-guid", "name": project}}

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
            "creationDate": pull.created_at,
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


class AzureWriter:
    def perform(self, request, pulls):
        if evaluation := re.fullmatch(r"/org/[^/]+/_apis/policy/evaluations/([^/]+)", request.path):
            return AzureCi(pulls).requeue(request, evaluation[1])
        if "post" in pulls.token_lacks:
            return NO_SCOPE
        assert request.query["api-version"] == "7.1"
        pattern = r"/org/([^/]+)/_apis/git/repositories/([^/]+)/pull[rR]equests/?(.*)"
        project, name, rest = re.match(pattern, request.path).groups()
        repo, sent = current_pull(pulls, unquote(f"{project}/{name}")), request.json if request.body else {}
        if not rest:
            branch, base = (sent[key].removeprefix("refs/heads/") for key in ("sourceRefName", "targetRefName"))
            pull = open_pull(pulls, repo, branch, base, sent["title"], self._within(4000, sent["description"]), 409)
            return Reply({"pullRequestId": pull.number}, 201)
        number, *part = rest.split("/")
        pull = pulls[repo.lower(), int(number)]
        match request.method, *part:
            case "POST", "threads":
                post_note(
                    pull, self._within(150_000, sent["comments"][0]["content"]), status=sent.get("status", "active")
                )
            case "POST", "threads", key, "comments":
                thread = thread_of(pull, key)
                if not 1 <= sent["parentCommentId"] <= len(thread.notes):
                    raise Refusal(400, message="The parent comment does not exist.")
                add_reply(pull, thread, self._within(150_000, sent["content"]))
            case "PATCH", "threads", key:
                set_resolved(pull, thread_of(pull, key), sent["status"] not in ("active", "pending"))
            case "POST", "labels":
                add_label(pull, sent["name"], str.lower)
            case "DELETE", "labels", key:
                remove_label(pull, {f"guid-{label_id(label)}": label for label in pull.labels}[key])
            case _:
                raise KeyError
        return Reply({})

    def _within(self, limit, text):
        if len(text.encode("utf-16-le")) > 2 * limit:
            raise Refusal(400, message=f"The text is too long: it must not exceed {limit} characters.")
        return text
