"""How each forge performs a write, with the traps that the real one has. An unknown target is a KeyError."""

import itertools
import re
from urllib.parse import unquote

from tests.support.builders import Note, Pull
from tests.support.dialects import DIALECTS, label_id
from tests.support.server import Reply


class Refusal(Exception):
    def __init__(self, status, **body):
        self.reply = Reply(body, status)


def _post(pull, text, **fields):
    note = Note(text, **fields)
    pull.change(notes=[*pull.notes, note])
    return Reply({"id": note.id}, 201)


def _reply(pull, thread, text):
    thread.notes.append(Note(text))
    pull.change()
    return Reply({"id": thread.notes[-1].id}, 201)


def _set_resolved(pull, thread, resolved):
    thread.resolved = resolved
    pull.change()


def _thread_of(pull, thread_id):
    return {str(thread.id): thread for thread in pull.threads}[thread_id]


def _add_label(pull, name, spelling=str):
    if spelling(name) not in map(spelling, pull.labels):
        pull.change(labels=[*pull.labels, name])


def _remove_label(pull, name):
    pull.change(labels=[label for label in pull.labels if label != name])


def _open(pulls, repo, branch, base, title, description, duplicate_status):
    own = [pull for pull in pulls.values() if pull.repo.lower() == repo.lower()]
    if any((pull.branch, pull.base, pull.state, pull.fork) == (branch, base, "open", False) for pull in own):
        raise Refusal(duplicate_status, message=f"A pull request already exists for {branch}.")
    bare = pulls.bare_of(repo)
    if bare and not (bare / "refs/heads" / branch).exists():
        raise Refusal(422, message=f"The branch {branch} does not exist.")
    taken = {pull.number for pull in pulls.values()}
    number = next(number for number in itertools.count(123) if number not in taken)
    pull = Pull(number, repo, title, branch=branch, base=base, bare=bare, description=description)
    pulls[repo.lower(), number] = pull
    return pull


def _current(pulls, repo):
    return repo if repo.lower() not in pulls.new_names else pulls.current_name(repo)


class GitHub:
    TOO_LONG = "Body is too long (maximum is 65536 characters)"

    def perform(self, request, pulls):
        if request.path.endswith("/graphql"):
            return self._mutate(request.json["query"], request.json["variables"], pulls)
        repo, rest = re.search(r"/repos/([^/]+/[^/]+)/(.*)", request.path).groups()
        repo, sent = _current(pulls, repo), request.json if request.body else {}
        if len(sent.get("body", "")) > 65_536:
            raise Refusal(422, message="Validation Failed", errors=[{"field": "body", "message": self.TOO_LONG}])
        match request.method, *rest.split("/"):
            case "POST", "pulls":
                pull = _open(pulls, repo, sent["head"], sent["base"], sent["title"], sent["body"], 422)
                return Reply({"number": pull.number}, 201)
            case "POST", "issues", number, "comments":
                return _post(pulls[repo.lower(), int(number)], sent["body"])
            case "POST", "issues", number, "labels":
                pull = pulls[repo.lower(), int(number)]
                for name in sent["labels"]:
                    _add_label(pull, name, str.lower)
            case "DELETE", "issues", number, "labels", name:
                pull = pulls[repo.lower(), int(number)]
                _remove_label(pull, {label.lower(): label for label in pull.labels}[unquote(name).lower()])
            case _:
                raise KeyError
        return [{"name": label} for label in pull.labels]

    def _mutate(self, document, given, pulls):
        threads = {f"PRRT_{thread.id}": (pull, thread) for pull in pulls.values() for thread in pull.threads}
        if given["thread"] not in threads:
            raise Refusal(200, errors=[{"type": "NOT_FOUND", "message": "Could not resolve to a node"}])
        if "resolveReviewThread" in document:
            _set_resolved(*threads[given["thread"]], True)
            return {"data": {"resolveReviewThread": {"clientMutationId": None}}}
        if len(given["body"]) > 65_536:
            raise Refusal(200, errors=[{"type": "UNPROCESSABLE", "message": self.TOO_LONG}])
        _reply(*threads[given["thread"]], given["body"])
        return {"data": {"addPullRequestReviewThreadReply": {"clientMutationId": None}}}


class Gitea:
    def perform(self, request, pulls):
        repo, rest = re.match(r"/api/v1/repos/([^/]+/[^/]+)/(.*)", request.path).groups()
        repo, sent = _current(pulls, repo), request.json if request.body else {}
        defined = pulls.defined_labels.setdefault(repo.lower(), set())
        defined.update(label for pull in pulls.values() if pull.repo.lower() == repo.lower() for label in pull.labels)
        by_id = {label_id(name): name for name in defined}
        match request.method, *rest.split("/"):
            case "POST", "pulls":
                pull = _open(pulls, repo, sent["head"], sent["base"], sent["title"], sent["body"], 409)
                return Reply({"number": pull.number}, 201)
            case "POST", "labels":
                defined.add(sent["name"])
                return Reply({"id": label_id(sent["name"]), "name": sent["name"]}, 201)
            case "POST", "issues", number, "comments":
                return _post(pulls[repo.lower(), int(number)], sent["body"])
            case "POST", "issues", number, "labels":
                pull = pulls[repo.lower(), int(number)]
                for name in defined & {by_id.get(label, label) for label in sent["labels"]}:  # The rest are dropped.
                    _add_label(pull, name)
                return DIALECTS["gitea"].labels(pull)
            case "DELETE", "issues", number, "labels", key:
                if not key.isdecimal() or int(key) not in by_id:
                    raise Refusal(422, message="label does not exist")
                _remove_label(pulls[repo.lower(), int(number)], by_id[int(key)])
                return Reply(status=204)
        raise KeyError


class GitLab:
    QUICK_ACTION = re.compile(r"^/(merge|close)\b.*\n?", re.MULTILINE | re.IGNORECASE)

    def perform(self, request, pulls):
        project, rest = re.match(r"/api/v4/projects/([^/]+)/merge_requests/?(.*)", request.path).groups()
        repo, sent = self._name_of(unquote(project), pulls), request.json
        if len(sent.get("body", "")) > 1_000_000:
            raise Refusal(400, message={"note": ["is too long (maximum is 1000000 characters)"]})
        if not rest:
            pull = _open(pulls, repo, sent["source_branch"], sent["target_branch"], sent["title"], "", 409)
            pull.description = self._run_quick_actions(pull, sent["description"])
            return Reply({"iid": pull.number}, 201)
        number, *part = rest.split("/")
        pull = pulls[repo.lower(), int(number)]
        match request.method, *part:
            case "POST", "notes":
                text = self._run_quick_actions(pull, sent["body"])
                return _post(pull, text) if text else Reply({"commands_changes": {}}, 202)
            case "POST", "discussions", key, "notes":
                return _reply(pull, _thread_of(pull, key[1:]), self._run_quick_actions(pull, sent["body"]))
            case "PUT", "discussions", key:
                _set_resolved(pull, _thread_of(pull, key[1:]), sent["resolved"])
                return {"id": key}
            case ("PUT",):
                for name in filter(None, sent.get("add_labels", "").split(",")):
                    _add_label(pull, name)
                for name in sent.get("remove_labels", "").split(","):
                    _remove_label(pull, name)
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


class Azure:
    def perform(self, request, pulls):
        assert request.query["api-version"] == "7.1"
        pattern = r"/org/([^/]+)/_apis/git/repositories/([^/]+)/pull[rR]equests/?(.*)"
        project, name, rest = re.match(pattern, request.path).groups()
        repo, sent = _current(pulls, unquote(f"{project}/{name}")), request.json if request.body else {}
        if not rest:
            branch, base = (sent[key].removeprefix("refs/heads/") for key in ("sourceRefName", "targetRefName"))
            pull = _open(pulls, repo, branch, base, sent["title"], self._within(4000, sent["description"]), 409)
            return Reply({"pullRequestId": pull.number}, 201)
        number, *part = rest.split("/")
        pull = pulls[repo.lower(), int(number)]
        match request.method, *part:
            case "POST", "threads":
                _post(pull, self._within(150_000, sent["comments"][0]["content"]), status=sent.get("status", "active"))
            case "POST", "threads", key, "comments":
                thread = _thread_of(pull, key)
                if not 1 <= sent["parentCommentId"] <= len(thread.notes):
                    raise Refusal(400, message="The parent comment does not exist.")
                _reply(pull, thread, self._within(150_000, sent["content"]))
            case "PATCH", "threads", key:
                _set_resolved(pull, _thread_of(pull, key), sent["status"] not in ("active", "pending"))
            case "POST", "labels":
                _add_label(pull, sent["name"], str.lower)
            case "DELETE", "labels", key:
                _remove_label(pull, {f"guid-{label_id(label)}": label for label in pull.labels}[key])
            case _:
                raise KeyError
        return Reply({})

    def _within(self, limit, text):
        if len(text.encode("utf-16-le")) > 2 * limit:
            raise Refusal(400, message=f"The text is too long: it must not exceed {limit} characters.")
        return text


WRITERS = {"github": GitHub(), "gitea": Gitea(), "gitlab": GitLab(), "azure": Azure()}
