"""Turning a forge's JSON into models. An error names the field at fault, and never repeats what was sent."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, PlainValidator, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from worker.forges.errors import BadAnswer

_adapters: dict[object, TypeAdapter[Any]] = {}


def _moment(text: object) -> datetime:
    if not isinstance(text, str):
        raise ValueError("a time must be text")
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, PlainValidator(_moment)]


class Answer(BaseModel):
    """Part of an answer. Keys that we do not use are ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True)  # A command builds only its own forge's models.


class CamelAnswer(Answer):
    model_config = ConfigDict(alias_generator=to_camel)


class Named(Answer):
    name: str


def parse[T](shape: type[T], content: bytes | str, sender: str) -> T:
    return validate(shape, load_json(content, sender), sender)


def load_json(content: bytes | str, sender: str) -> object:
    try:
        return json.loads(content)  # pydantic's parser would refuse a whole PR for half an emoji in one comment.
    except ValueError, RecursionError:
        raise BadAnswer(f"{sender} answered with something other than whole JSON.") from None


def validate[T](shape: type[T], data: object, sender: str) -> T:
    if shape not in _adapters:
        _adapters[shape] = TypeAdapter(shape)
    adapter: TypeAdapter[T] = _adapters[shape]
    try:
        return adapter.validate_python(data)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"])) or "the whole answer"
        raise unexpected(sender, f"{field}: {fault['type']}") from None


def unexpected(sender: str, what: str) -> BadAnswer:
    return BadAnswer(f"{sender} gave an answer of an unexpected shape ({what}).")


def edit_time(created_at: datetime, updated_at: datetime | None) -> datetime | None:
    """For forges that give a comment an update time from the start."""
    return updated_at if updated_at and updated_at > created_at else None
