"""GitHub's GraphQL API: its errors, which come with HTTP 200, and its pages."""

from collections.abc import Callable, Iterator, Mapping

from worker.forges.answers import load_json, unexpected, validate
from worker.forges.base import MOST_COMMENTS, too_large
from worker.forges.errors import Rejected, Unreachable
from worker.forges.github_answers import Page, Report
from worker.forges.http import MOST_PAGES, Http, Received


def query[T](http: Http, document: str, variables: Mapping[str, object], shape: type[T]) -> T:
    received = http.post(_url(http), {"query": document, "variables": variables})
    return validate(shape, _checked_json(http, received), http.host)


def mutate(http: Http, document: str, variables: Mapping[str, object]) -> None:
    _checked_json(http, http.write_to("POST", _url(http), {"query": document, "variables": variables}))


def newest_first[Node](
    http: Http, page: Page[Node] | None, before: Callable[[str], Page[Node] | None]
) -> Iterator[Node]:
    """The nodes of a list, from its last page back. `before` gets the page before a cursor."""
    for _ in range(MOST_PAGES):
        if not page:
            return
        if page.total_count > MOST_COMMENTS:
            break
        yield from reversed(page.nodes)
        if not page.page_info.has_previous_page:
            return
        if not page.nodes or not page.page_info.start_cursor:
            raise unexpected(http.host, "a page has pages before it, but no way to them")
        page = before(page.page_info.start_cursor)
    raise too_large()


def _url(http: Http) -> str:
    return http.api.removesuffix("/v3") + "/graphql"


def _checked_json(http: Http, received: Received) -> object:
    """The answer, unless it reports an error."""
    answer = load_json(received.content, http.host)
    errors = validate(Report, answer, http.host).errors
    if not errors:
        return answer
    error = errors[0]
    if error.type.startswith("RATE_LIMIT") or "rate limit" in error.message.lower():
        raise http.rate_limited(received.response)
    if error.type == "NOT_FOUND" and len(error.path or []) <= 2:
        raise http.not_found()
    if error.type in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
        raise http.refused(f"refused the token: {error.message}")
    if error.type == "UNPROCESSABLE":
        raise Rejected(f"{http.host} rejected the change: {error.message}")
    raise Unreachable(f"{http.host} reported an error: {error.message}")
