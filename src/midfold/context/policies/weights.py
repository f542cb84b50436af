"""The weights of the logistic model of need. Written by `benchmarks/policy.py fit`."""

from midfold.context.policies.signals import Features

WEIGHTS = Features(
    bias=-3.98,
    age=-0.37,
    user_said=0.43,
    assistant_said=0.6,
    in_prose=0.45,
    in_error=1.0,
    mentions=-0.39,
    was_argument=0.17,
    recurs_unused=0.08,
    argument_key=0.07,
    argument_shape=0.45,
    id_key=0.1,
    id_like=1.66,
    quantity=-1.42,
    crowd=-0.03,
    rivals=-0.07,
    lone_id=0.83,
    likeness=0.48,
    best_match=0.16,
    recalled=1.5,
)
