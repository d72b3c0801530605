"""A ladder is a list of places to look, strongest first. The first that gives a value wins."""

from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Found(Generic[T]):
    source: str
    value: T


def climb(*rungs: tuple[str, T | None]) -> Found[T] | None:
    return next((Found(source, value) for source, value in rungs if value), None)
