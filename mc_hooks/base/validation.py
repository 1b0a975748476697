"""Checking input with pydantic, and telling the user what it found."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from mc_hooks.base.errors import Problem

Model = TypeVar("Model", bound=BaseModel)


def check(model: type[Model], given: object) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Problem(explain(error)) from None


def whole(name: str, given: object, highest: int) -> int:
    try:
        return TypeAdapter[int](Annotated[int, Field(ge=1, le=highest)]).validate_python(str(given))
    except ValidationError:
        raise Problem(f"{name} must be a whole number from 1 to {highest:,}") from None


def explain(error: ValidationError) -> str:
    """The first mistake, in one line that does not quote the value."""
    first = error.errors()[0]
    name = next((step for step in reversed(first["loc"]) if isinstance(step, str)), "")
    cause = {
        "missing": f"`{name}` is missing",
        "extra_forbidden": f"{name!r:.60} is not a known key",
        "model_type": "an object of names and values belongs here",
        "value_error": first["msg"].removeprefix("Value error, "),
    }
    return cause.get(first["type"], f"`{name:.60}`: {first['msg']}" if name else first["msg"])
