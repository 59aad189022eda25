"""The requests that several parts of the Azure DevOps adapter send."""

from collections.abc import Iterator

from worker.forges.azure_answers import Listing, Ref
from worker.forges.azure_writes import api_path
from worker.forges.hosted import HttpForge

_PAGE, _MOST_PAGES = 500, 11


class AzureClient(HttpForge):
    def _get[T](self, path: str, shape: type[T], query: dict[str, object] | None = None) -> T:
        return self.http.get(api_path(self.repo.slug, path, query), shape)

    def _pages[T](self, path: str, shape: type[Listing[T]]) -> Iterator[T]:
        """`path` is a whole one, with a query."""
        for page in range(_MOST_PAGES):
            items = self.http.get(f"{path}&$top={_PAGE}&$skip={page * _PAGE}", shape).value
            yield from items
            if len(items) < _PAGE:
                return

    def _head_of(self, ref_name: str) -> str | None:
        refs = self._get("refs", Listing[Ref], {"filter": ref_name.removeprefix("refs/")}).value  # It is a prefix.
        return next((ref.object_id for ref in refs if ref.name == ref_name), None)
