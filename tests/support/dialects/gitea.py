"""How Gitea answers a read and performs a write, with the traps that the real one has."""

import re
from dataclasses import replace

from tests.support.dialects import gitea_ci
from tests.support.dialects.common import (
    PUSHERS,
    Refusal,
    add_label,
    current_pull,
    label_id,
    linked_page,
    moved,
    open_pull,
    post_note,
    pulls_of,
    remove_label,
    rest_pull,
    user_id,
)
from tests.support.server import Reply


class Gitea:
    HOST, VARIABLE, API = "gitea.com", "GITEA_TOKEN", "/api/v1"

    def refusal(self, request):
        return Reply({"message": "invalid token"}, 401)

    def answer(self, request, pulls):
        if request.path == "/api/v1/user":
            return {"id": 1, "login": "me"}
        if request.path == "/api/v1/notifications/new":
            raise gitea_ci.lacks_scope(pulls, "read:notification")
        if ci := re.match(r"/api/v1/repos/([^/]+/[^/]+)/((?:commits|actions)/.+)", request.path):
            return gitea_ci.answer(request, pulls, pulls.current_name(ci[1]), ci[2])
        if re.fullmatch(r"/api/v1/repos/[^/]+/[^/]+", request.path):
            return {"default_branch": "main"}
        if request.path.endswith("/assignees"):
            return [{"id": user_id(login), "login": login} for login in PUSHERS]
        repo, kind, number = re.match(r"/api/v1/repos/(.+?)/(pulls|issues)/?(\d*)", request.path).groups()
        if new_name := pulls.new_names.get(repo.lower()):
            return moved(request, f"/repos/{repo}", f"/repos/{new_name}")
        if not number and request.query["state"] == "open":
            listed = [pull for pull in pulls_of(pulls, repo) if pull.state == "open"]
            listed = [pull for pull in listed if request.query.get("poster") in (None, pull.author)]
            return linked_page(request, [rest_pull(pull) | {"created_at": pull.created_at} for pull in listed], 50)
        if not number:
            return [rest_pull(pull) for pull in pulls_of(pulls, repo)[:50]]
        pull = pulls[repo.lower(), int(number)]
        if request.path.endswith("/labels"):
            return self.labels(pull)
        if review := re.search(r"/reviews/(\d+)/comments$", request.path):
            thread = {thread.id: thread for thread in pull.threads}[int(review[1])]
            return [self._thread_note(thread, note) for note in thread.notes]
        reviews = sorted([*pull.reviews, *map(self._review_holding, pull.threads)], key=lambda review: review.id)
        if request.path.endswith("/timeline"):
            return [{"type": "dismiss_review", "review_id": each.id} for each in reviews if each.state == "dismissed"]
        if kind == "issues":
            return [self._note(note) | {"created_at": note.created_at} for note in pull.notes]
        if request.path.endswith("/reviews"):
            return self._reviews(request, reviews)
        fields = rest_pull(pull)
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
        user = {"id": user_id(note.login), "login": note.login}
        return {"id": note.id, "body": note.body, "updated_at": note.edited_at or note.created_at, "user": user}


class GiteaWriter:
    def perform(self, request, pulls):
        if "post" in pulls.token_lacks:
            raise gitea_ci.lacks_scope(pulls, "write:issue")
        repo, rest = re.match(r"/api/v1/repos/([^/]+/[^/]+)/(.*)", request.path).groups()
        repo, sent = current_pull(pulls, repo), request.json if request.body else {}
        defined = pulls.defined_labels.setdefault(repo.lower(), set())
        defined.update(label for pull in pulls.values() if pull.repo.lower() == repo.lower() for label in pull.labels)
        by_id = {label_id(name): name for name in defined}
        match request.method, *rest.split("/"):
            case "POST", "pulls":
                pull = open_pull(pulls, repo, sent["head"], sent["base"], sent["title"], sent["body"], 409)
                return Reply({"number": pull.number}, 201)
            case "POST", "labels":
                defined.add(sent["name"])
                return Reply({"id": label_id(sent["name"]), "name": sent["name"]}, 201)
            case "POST", "issues", number, "comments":
                return post_note(pulls[repo.lower(), int(number)], sent["body"])
            case "POST", "issues", number, "labels":
                pull = pulls[repo.lower(), int(number)]
                for name in defined & {by_id.get(label, label) for label in sent["labels"]}:  # The rest are dropped.
                    add_label(pull, name)
                return Gitea().labels(pull)
            case "DELETE", "issues", number, "labels", key:
                if not key.isdecimal() or int(key) not in by_id:
                    raise Refusal(422, message="label does not exist")
                remove_label(pulls[repo.lower(), int(number)], by_id[int(key)])
                return Reply(status=204)
        raise KeyError
