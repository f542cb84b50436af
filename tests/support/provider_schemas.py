"""Reads the SDKs' own types: which kinds of block there are, and whether a value is of a type."""

import functools
import typing
from collections.abc import Iterable, Mapping

import typing_extensions as te
from pydantic import BaseModel


@functools.cache
def fields_of(shape):
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        return {name: field.annotation for name, field in shape.model_fields.items()}
    return te.get_type_hints(shape, include_extras=True)


@functools.cache
def members(hint):
    """The alternatives of a type, without its wrappers."""
    origin = te.get_origin(hint)
    if origin in (typing.Annotated, te.Required, te.NotRequired):
        return members(te.get_args(hint)[0])
    if origin is typing.Union:
        return [member for each in te.get_args(hint) for member in members(each)]
    return [hint]


def kinds_in(hint, inside=("content", "output")):
    """The `type` of each alternative, and of the parts in its fields of these names."""
    kinds = set()
    for member in members(hint):
        if te.get_origin(member) not in (None, typing.Literal):
            kinds |= kinds_in(te.get_args(member)[-1], inside)
        elif te.is_typeddict(member) or hasattr(member, "model_fields"):
            fields = fields_of(member)
            kinds |= {k for each in members(fields.get("type")) for k in te.get_args(each)}
            kinds |= {
                k for name in inside if name in fields for k in kinds_in(fields[name], inside)
            }
    return kinds


def conforms(value, hint):
    return any(_is_of(value, member) for member in members(hint))


@functools.cache
def _required(shape):
    return {name for name, hint in fields_of(shape).items() if te.get_origin(hint) is te.Required}


def _is_of(value, hint):
    origin = te.get_origin(hint)
    if te.is_typeddict(hint):
        fields = fields_of(hint)
        return (
            isinstance(value, dict)
            and _required(hint) <= value.keys() <= fields.keys()
            and all(conforms(child, fields[name]) for name, child in value.items())
        )
    if origin is typing.Literal:
        return value in te.get_args(hint)
    if isinstance(origin, type) and issubclass(origin, Mapping):
        return isinstance(value, dict)
    if isinstance(origin, type) and issubclass(origin, Iterable):
        return isinstance(value, list) and all(conforms(v, te.get_args(hint)[0]) for v in value)
    return isinstance(value, (int, float) if hint is float else origin or hint)
