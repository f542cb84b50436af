"""Policies choose what a fold keeps."""

from midfold.context.policies.base import Policy
from midfold.context.policies.default import DefaultPolicy
from midfold.context.policies.head_tail import head_tail

POLICIES: dict[str, Policy] = {"midfold": DefaultPolicy(), "head-tail": head_tail}


def get_policy(policy: str | Policy | None) -> Policy:
    if callable(policy):
        return policy
    if policy is not None and policy not in POLICIES:
        raise ValueError(f"Unknown policy {policy!r}. Give a function, or: {', '.join(POLICIES)}.")
    return POLICIES[policy or "midfold"]
