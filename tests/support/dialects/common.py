"""What the stand-in forges have in common. An unknown target is a KeyError."""

import hashlib
import itertools
import json
import zlib
from urllib.parse import urlencode

from tests.support.builders import Note, Pull
from tests.support.server import Reply

PUSHERS = ("me", "teammate")


def pulls_of(pulls, repo):
    return sorted((p for (name, _), p in list(pulls.items()) if name == repo.lower()), key=lambda p: p.updated_at)[::-1]


def user_id(login):
    return 1 if login == "me" else zlib.crc32(login.encode())


def label_id(name):
    return zlib.crc32(name.encode())


def with_thread_notes(pull):
    return [*pull.notes, *(note for thread in pull.threads for note in thread.notes)]


def opinions(pull):
    """Each reviewer's latest, for the forges that keep only that."""
    return {note.login: note for note in pull.reviews if note.state not in ("commented", "pending")}


def linked_page(request, items, size):
    page = int(request.query.get("page", 1))
    onward = f'<https://forge.example{request.path}?{urlencode(request.query | {"page": page + 1})}>; rel="next"'
    return Reply(items[(page - 1) * size : page * size], headers={"Link": onward} if page * size < len(items) else {})


def conditional(request, listing):
    tag = f'W/"{hashlib.sha256(json.dumps(listing).encode()).hexdigest()}"'
    unchanged = request.headers.get("if-none-match") == tag
    return Reply(b"" if unchanged else listing, 304 if unchanged else 200, {"ETag": tag})


def moved(request, old, new):
    return Reply(b"", 301, {"Location": f"{request.path.replace(old, new, 1)}?{urlencode(request.query)}"})


def rest_pull(pull):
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
        "user": {"id": user_id(pull.author), "login": pull.author},
    }


class Refusal(Exception):
    def __init__(self, status, **body):
        self.reply = Reply(body, status)


def post_note(pull, text, **fields):
    note = Note(text, **fields)
    pull.change(notes=[*pull.notes, note])
    return Reply({"id": note.id}, 201)


def add_reply(pull, thread, text):
    thread.notes.append(Note(text))
    pull.change()
    return Reply({"id": thread.notes[-1].id}, 201)


def set_resolved(pull, thread, resolved):
    thread.resolved = resolved
    pull.change()


def thread_of(pull, thread_id):
    return {str(thread.id): thread for thread in pull.threads}[thread_id]


def add_label(pull, name, spelling=str):
    if spelling(name) not in map(spelling, pull.labels):
        pull.change(labels=[*pull.labels, name])


def remove_label(pull, name):
    pull.change(labels=[label for label in pull.labels if label != name])


def open_pull(pulls, repo, branch, base, title, description, duplicate_status):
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


def current_pull(pulls, repo):
    return repo if repo.lower() not in pulls.new_names else pulls.current_name(repo)


def log_reply(request, check):
    return Reply(check.log, headers={"Content-Type": "text/plain"})


def checks_in(pulls, repo):
    return (check for pull in pulls_of(pulls, repo) for check in (*pull.checks, *pull.base_checks))


def checks_on(pulls, repo, commit):
    """Every attempt, oldest first."""
    checks = {check.id: check for check in checks_in(pulls, repo) if check.head == commit}
    return [check for _, check in sorted(checks.items())]


def page_of(request, items, size):
    page = int(request.query.get("page", 1))
    return items[(page - 1) * size : page * size]
