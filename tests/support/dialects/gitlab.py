"""How GitLab answers a read and performs a write, with the traps that the real one has."""

import re
from urllib.parse import quote, unquote

from tests.support.dialects.common import (
    Refusal,
    add_label,
    add_reply,
    conditional,
    linked_page,
    moved,
    open_pull,
    opinions,
    post_note,
    pulls_of,
    remove_label,
    set_resolved,
    thread_of,
    user_id,
    with_thread_notes,
)
from tests.support.dialects.gitlab_ci import NO_SCOPE, GitLabCi
from tests.support.server import Reply


class GitLab:
    HOST, VARIABLE, API = "gitlab.com", "GITLAB_TOKEN", "/api/v4"

    def refusal(self, request):
        return Reply({"message": "401 Unauthorized"}, 401)

    def answer(self, request, pulls):
        if request.path == "/api/v4/user":
            return {"id": 1, "username": "me"}
        if request.path == "/api/v4/personal_access_tokens/self":
            return {"scopes": ["read_api" if pulls.token_lacks & {"post", "rerun"} else "api"]}
        if ci := re.fullmatch(r"/api/v4/projects/([^/]+)/((?:pipelines|jobs|repository)\b.*)", request.path):
            return GitLabCi(pulls).answer(request, unquote(ci[1]), ci[2].split("/"))
        if project := re.fullmatch(r"/api/v4/projects/([^/]+)", request.path):
            return {"id": pulls.id_of(pulls.current_name(unquote(project[1]))), "default_branch": "main"}
        if member := re.search(r"/members/all/(\d+)$", request.path):
            levels = {user_id("me"): 40, user_id("teammate"): 30, user_id("reporter"): 20}
            return {"access_level": levels[int(member[1])]}
        repo, number, part = re.match(r"/api/v4/projects/([^/]+)/merge_requests/?(\d*)(.*)", request.path).groups()
        if new_name := pulls.new_names.get(unquote(repo).lower()):
            return moved(request, f"/projects/{repo}", f"/projects/{quote(new_name, safe='')}")
        if branch := request.query.get("source_branch"):
            assert request.query["state"] == "opened"
            return [self._request(p) for p in pulls_of(pulls, unquote(repo)) if (p.branch, p.state) == (branch, "open")]
        if request.query.get("scope") == "created_by_me":
            assert request.query["state"] == "opened"
            own = [pull for pull in pulls_of(pulls, unquote(repo)) if (pull.author, pull.state) == ("me", "open")]
            return linked_page(request, list(map(self._request, own)), int(request.query.get("per_page", 20)))
        if not number:
            return conditional(request, [self._request(pull) for pull in pulls_of(pulls, unquote(repo))[:100]])
        pull = pulls[unquote(repo).lower(), int(number)]
        if not part:
            return {"project_id": pulls.id_of(unquote(repo))} | GitLabCi(pulls).of_request(pull) | self._request(pull)
        if part == "/reviewers":
            return [self._reviewer(note, pull) for note in opinions(pull).values()]
        size = min(int(request.query.get("per_page", 20)), 100)
        if part == "/discussions":
            alone = [*map(self._note, pull.notes), *self._system_notes(pull)]
            plain = [{"id": f"d{note['id']}", "individual_note": True, "notes": [note]} for note in alone]
            return linked_page(request, [*plain, *map(self._discussion, pull.threads)], size)
        notes = [*map(self._note, with_thread_notes(pull)), *self._system_notes(pull)]
        return linked_page(request, notes if request.query.get("sort") == "asc" else notes[::-1], size)

    def _system_notes(self, pull):
        texts = {"changes_requested": "requested changes", "approved": "approved this merge request"}
        opinions = [note for note in pull.reviews if note.state in texts]
        return [self._note(note) | {"body": texts[note.state], "system": True} for note in opinions]

    def _reviewer(self, note, pull):
        """Its time is when the reviewer was assigned."""
        state = {"changes_requested": "requested_changes", "approved": "approved"}.get(note.state, "unreviewed")
        return {"user": self._note(note)["author"], "state": state, "created_at": pull.created_at}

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
            "author": {"id": user_id(pull.author), "username": pull.author},
            "references": {"full": f"{pull.repo}!{pull.number}"},
            "title": pull.title,
            "draft": pull.draft,
            "created_at": pull.created_at,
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
        author = {"id": user_id(note.login), "username": note.login}
        times = {"created_at": note.created_at, "updated_at": note.edited_at or note.created_at}
        return {"id": note.id, "body": note.body, **times, "author": author, "system": False} | note.extra


class GitLabWriter:
    QUICK_ACTION = re.compile(r"^/(merge|close)\b.*\n?", re.MULTILINE | re.IGNORECASE)

    def perform(self, request, pulls):
        if retry := re.fullmatch(r"/api/v4/projects/\d+/jobs/(\d+)/retry", request.path):
            return GitLabCi(pulls).retry(int(retry[1]))
        if "post" in pulls.token_lacks:
            return NO_SCOPE
        project, rest = re.match(r"/api/v4/projects/([^/]+)/merge_requests/?(.*)", request.path).groups()
        repo, sent = self._name_of(unquote(project), pulls), request.json
        if len(sent.get("body", "")) > 1_000_000:
            raise Refusal(400, message={"note": ["is too long (maximum is 1000000 characters)"]})
        if not rest:
            pull = open_pull(pulls, repo, sent["source_branch"], sent["target_branch"], sent["title"], "", 409)
            pull.description = self._run_quick_actions(pull, sent["description"])
            return Reply({"iid": pull.number}, 201)
        number, *part = rest.split("/")
        pull = pulls[repo.lower(), int(number)]
        match request.method, *part:
            case "POST", "notes":
                text = self._run_quick_actions(pull, sent["body"])
                return post_note(pull, text) if text else Reply({"commands_changes": {}}, 202)
            case "POST", "discussions", key, "notes":
                return add_reply(pull, thread_of(pull, key[1:]), self._run_quick_actions(pull, sent["body"]))
            case "PUT", "discussions", key:
                set_resolved(pull, thread_of(pull, key[1:]), sent["resolved"])
                return {"id": key}
            case ("PUT",):
                for name in filter(None, sent.get("add_labels", "").split(",")):
                    add_label(pull, name)
                for name in sent.get("remove_labels", "").split(","):
                    remove_label(pull, name)
                return {"iid": pull.number, "labels": pull.labels}
        raise KeyError

    def _name_of(self, project, pulls):
        if project.lower() in pulls.new_names:
            raise Refusal(405, message="Non GET methods are not allowed for moved projects")
        names = [*pulls.bares, *(pull.repo for pull in pulls.values())]
        return {str(pulls.id_of(name)): name for name in names}[project] if project.isdecimal() else project

    def _run_quick_actions(self, pull, text):
        """Gives the text without them."""
        for action in self.QUICK_ACTION.findall(text):
            pull.change(state="merged" if action.lower() == "merge" else "closed")
        return self.QUICK_ACTION.sub("", text)
