"""`doctor`'s check that the token may do all that is turned on."""

from enqueue.errors import Problem
from enqueue.settings import Settings
from worker.forges.base import Forge, Permission


def permissions_needed(settings: Settings) -> list[Permission]:
    needs: list[Permission] = []
    if settings.repairs:
        needs.append("read-checks")
    if "ci" in settings.repairs:
        needs += ["read-logs", "rerun"]
    if settings.repairs or settings.skills == "built-in":
        needs.append("post")
    return needs


def check_scopes(forge: Forge) -> str:
    needs = permissions_needed(forge.settings)
    if needs and (missing := forge.missing_permissions(needs)):
        users = ["auto_fix"] if forge.settings.repairs else []
        users += ["the built-in skills"] if forge.settings.skills == "built-in" else []
        raise Problem(f"For {' and '.join(users)}, the token lacks: {'; '.join(missing)}. Grant that on the forge.")
    if "read-checks" not in needs and (missing := forge.missing_permissions(["read-checks"])):
        return f"The token cannot read CI, so a failing PR may show as ready. It lacks: {'; '.join(missing)}."
    return "The token lacks nothing that is needed, as far as the forge tells without a write."
