"""What was stored in a released format must open whole. The samples never change; a new format gets new ones."""

import json

import pytest

from enqueue.orders import Order
from enqueue.records import Record
from tests.support.builders import CASES

KEY = "github.com/acme/widgets#123"


def sample(name):
    return (CASES / "format-1" / f"{name}.json").read_bytes()


@pytest.mark.parametrize(("name", "model"), [("record", Record), ("order", Order)])
def test_format_1_opens_whole(name, model):
    assert model.model_validate_json(sample(name)).model_dump(exclude_unset=True) == json.loads(sample(name))


def test_a_stored_record_is_shown(service):
    service.ledger.redis.pipeline().set(f"prm:pr:{KEY}", sample("record")).sadd("prm:prs", KEY).execute()
    shown = service.status()[123]
    assert (shown["title"], [run["outcome"] for run in shown["runs"]]) == ("Retry failed uploads", ["done", None])


def test_a_later_format_is_refused_and_left_alone(service):
    later = json.dumps(json.loads(sample("record")) | {"format": 2}).encode()
    service.ledger.redis.set(f"prm:pr:{KEY}", later)
    assert "upgrade pr-monitor" in service.error("enqueue-monitor", 123)
    assert service.ledger.redis.get(f"prm:pr:{KEY}") == later
