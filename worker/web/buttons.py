"""What the buttons do: the same as the commands. Each answers with one sentence. `access.py` demands the key."""

import threading

from flask import Blueprint, Response

from enqueue.errors import Problem
from enqueue.text import plain
from worker import controls
from worker.web.pages import PR, record_of

buttons = Blueprint("buttons", __name__)
_undoing = threading.Lock()


@buttons.after_request
def as_text(response: Response) -> Response:
    response.mimetype = "text/plain"
    response.set_data(plain(response.get_data(as_text=True)))
    return response


@buttons.post("/pause")
def pause() -> str:
    return controls.pause()


@buttons.post("/resume")
def resume() -> str:
    return controls.resume()


@buttons.post(f"{PR}/retry")
def retry(repository: str, pr: int) -> str:
    return controls.retry(record_of(repository, pr).target)


@buttons.post(f"{PR}/review")
def review_now(repository: str, pr: int) -> str:
    return controls.review_now(record_of(repository, pr).target)


@buttons.post(f"{PR}/cancel")
def cancel(repository: str, pr: int) -> str:
    return controls.cancel(record_of(repository, pr).target)


@buttons.post(f"{PR}/runs/<int:number>/undo")
def undo(repository: str, pr: int, number: int) -> str:
    """One at a time, since git's hooks may take minutes, and the pages need the server's other threads."""
    if not _undoing.acquire(blocking=False):
        raise Problem("Another undo is under way. Try again when it has ended.")
    try:
        return controls.undo(record_of(repository, pr).target, number)
    finally:
        _undoing.release()
