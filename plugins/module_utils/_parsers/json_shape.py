"""Walk JSON from a host, whose shape cannot be trusted. An absent key is empty; a wrong type is a ParseError."""

from __future__ import annotations

from typing import Any

from .text import ParseError


def table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key, {})
    if not isinstance(value, dict):
        raise ParseError(f"{key} is not an object")
    return value


def items(parent: dict[str, Any], key: str) -> list[Any]:
    value = parent.get(key) or []
    if not isinstance(value, list):
        raise ParseError(f"{key} is not a list")
    return value


def members(parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
    value = items(parent, key)
    if not all(isinstance(member, dict) for member in value):
        raise ParseError(f"{key} is not a list of objects")
    return value
