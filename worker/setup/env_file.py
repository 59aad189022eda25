"""Reading and editing the `.env` of docker-compose.yml."""

import re
from pathlib import Path

from enqueue.errors import Problem
from enqueue.files import save_durably

_HEADER = "# For docker-compose.yml. The worker gets every variable here. After an edit, run: make docker\n"
_ASSIGNMENT = re.compile(
    r"(?m)^(?:export +)?(\w+) *= *(?:"
    r"'((?:\\'|[^'\n])*)'"  # The value is in single quotes,
    r'|"([^"\n]*)"'  # or in double quotes,
    r"|(.*?)(?= +#|\s*$))"  # or bare, up to a comment.
)


class EnvFile:
    """Edits stay in memory until `save`. The lines that are not set stay as the user wrote them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text("utf-8") if path.exists() else _HEADER

    @property
    def values(self) -> dict[str, str]:
        found = _ASSIGNMENT.findall(self.text)
        return {name: single.replace("\\'", "'") or double or bare for name, single, double, bare in found}

    def set(self, name: str, value: str) -> None:
        if "\\" in value or not value.isprintable():
            raise Problem(f"{name} has a backslash or a control character, which .env cannot hold; choose another")
        line = "{}='{}'".format(name, value.replace("'", "\\'"))
        if name in self.values:
            self.text = _ASSIGNMENT.sub(lambda found: line if found[1] == name else found[0], self.text)
        else:
            self.text = self.text.removesuffix("\n") + f"\n{line}\n"

    def save(self) -> None:
        save_durably(self.path.resolve(), self.text.encode())
