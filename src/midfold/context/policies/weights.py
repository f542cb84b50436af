"""The weights of the logistic model of need. Written by `benchmarks/policy.py fit`."""

from midfold.context.policies.signals import Features

WEIGHTS = Features(
    bias=-3.5,
    age=-0.4,
    user_said=1,
    assistant_said=1,
    in_prose=0,
    in_error=1,
    mentions=0.5,
    was_argument=0.3,
    argument_key=1,
    argument_shape=0.7,
    id_key=0.7,
    id_like=1.2,
    quantity=-1.5,
    crowd=-0.3,
    likeness=0.4,
    best_match=0.4,
    recalled=1,
)
