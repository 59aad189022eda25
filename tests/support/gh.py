"""A stand-in for `gh`, with the commands that the starter skills use. It writes through the forge's back door."""

import json
import shlex
import sys
from argparse import ArgumentParser

from tests.support.builders import Note, Pull

_CLIENT = """
import json, os, sys, urllib.request
order = {"words": sys.argv[2:], "folder": os.getcwd(), "input": sys.stdin.read() if "-" in sys.argv else ""}
answer = json.load(urllib.request.urlopen(sys.argv[1], json.dumps(order).encode()))
print(answer.get("output", ""))
sys.exit(answer.get("error"))
"""
_PARSER = ArgumentParser(prog="gh")
_PARSER.add_argument("words", nargs="*")
for _flag in ("--title", "--body", "--body-file", "--json", "--add-label", "--remove-label"):
    _PARSER.add_argument(_flag, default="")


class Gh:
    def __init__(self, world):
        self.world, self.labels = world, set()  # The repository's, besides those that a PR carries.
        door, usual = world.forge.back_door, world.forge.back_door.answer
        door.answer = lambda request: self._answer(**request.json) if request.path == "/gh" else usual(request)
        world.program("gh", f'exec {shlex.join([sys.executable, "-S", "-c", _CLIENT, f"{door.url}/gh"])} "$@"')

    def _answer(self, words, folder, input):
        args = _PARSER.parse_args(words)
        pull = self.world.forge.pulls.get(("acme/widgets", 123))
        self.labels.update(pull.labels if pull else [])
        match args.words:
            case ["label", "create", name]:
                if name in self.labels:
                    return {"error": f'label with name "{name}" already exists'}
                self.labels.add(name)
            case ["pr", "create"]:
                branch = self.world.git("branch", "--show-current", cwd=folder)
                self.world.forge.add(Pull(title=args.title, branch=branch, bare=self.world.bare()))
            case ["pr", "view", *_] if pull:
                fields = {"headRefOid": pull.head, "labels": [{"name": name} for name in pull.labels]}
                return {"output": json.dumps({name: fields[name] for name in fields if name in args.json})}
            case ["pr", "diff", "123"]:
                return {"output": self.world.git("diff", f"main...{pull.branch}", cwd=self.world.bare())}
            case ["pr", "comment", "123"] if args.body_file == "-" and input.strip():
                pull.change(notes=[*pull.notes, Note(input)])
            case ["pr", "edit", "123"]:
                added, removed = (set(names.split(",")) - {""} for names in (args.add_label, args.remove_label))
                if unknown := (added | removed) - self.labels:  # The real one, too, refuses to remove these.
                    return {"error": f"'{min(unknown)}' not found"}
                pull.change(labels=sorted({*pull.labels, *added} - removed))
            case _:
                return {"error": "no pull requests found, or a command that this stand-in lacks"}
        return {"output": "https://github.com/acme/widgets/pull/123" if words[0] == "pr" else ""}
