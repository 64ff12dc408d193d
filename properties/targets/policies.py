"""A policy as an adapter declares it: a dict from each key to one of its values, or to a list."""

import json
from collections.abc import Iterator
from typing import Any, get_args, get_origin

import attrs

from sessionspec.model.policy import REQUIRED_ROLES, Policy

from ..errors import CannotRun
from .target import Target

GENERAL = [field for field in attrs.fields(Policy) if field.name != "of_features"]
# The keys that take a list, each with all that the list may have.
LISTS = {
    field.name: get_args(get_args(field.type)[0])
    for field in GENERAL
    if get_origin(field.type) is frozenset
}


def choices(target: Target) -> dict[str, tuple[str, ...]]:
    """Every key, the target's features' own among them."""
    general = {field.name: LISTS.get(field.name) or get_args(field.type) for field in GENERAL}
    return general | {name: key.choices for name, key in target.policy_keys.items()}


def declared_policy(target: Target, declared: object) -> Policy:
    name, known = target.name, choices(target)
    if not isinstance(declared, dict):
        raise CannotRun(f"{name}: `policy` must be a dict, not {declared!r}")
    policy = Policy()
    for key, value in declared.items():
        if key not in known:
            raise CannotRun(f"{name}: no policy is called {key!r}; there are {', '.join(known)}")
        is_a_list = key in LISTS and isinstance(value, list | tuple | set | frozenset)
        values = list(value) if is_a_list else [value]
        for each in values:
            if each not in known[key]:
                raise CannotRun(f"{name}: policy {key} is one of {known[key]}, not {each!r}")
        policy = with_value(policy, key, values if key in LISTS else value)
    if not policy.roles >= REQUIRED_ROLES:
        raise CannotRun(f'{name}: policy roles must have "user" and "assistant"')
    return policy


def value_of(target: Target, policy: Policy, key: str) -> Any:
    if key in target.policy_keys:
        return target.policy_keys[key].of(policy)
    value = getattr(policy, key)
    return [each for each in LISTS[key] if each in value] if key in LISTS else value


def with_value(policy: Policy, key: str, value: Any) -> Policy:
    if key not in attrs.fields_dict(Policy):
        return attrs.evolve(policy, of_features={**policy.of_features, key: value})
    changes: dict[str, Any] = {key: frozenset(value) - {"none"} if key in LISTS else value}
    return attrs.evolve(policy, **changes)


def other_values(target: Target, policy: Policy, key: str) -> Iterator[Any]:
    """Each that the key could have instead. A list could have one item fewer."""
    value = value_of(target, policy, key)
    if key not in LISTS:
        yield from (each for each in choices(target)[key] if each != value)
        return
    for left_out in value:
        if left_out not in REQUIRED_ROLES:
            yield [each for each in value if each != left_out]


def as_declared(key: str, value: object) -> str:
    return f"{key}={json.dumps(value)}"
