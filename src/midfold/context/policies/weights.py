"""The weights of the logistic model of need. Written by `benchmarks/policy.py fit`."""

from midfold.context.policies.signals import Features

WEIGHTS = Features(
    bias=-3.92,
    age=-0.33,
    user_said=0.49,
    assistant_said=0.58,
    in_prose=0.42,
    in_error=1.0,
    mentions=-0.28,
    was_argument=0.15,
    argument_key=0.02,
    argument_shape=0.27,
    id_key=0.29,
    id_like=1.64,
    quantity=-1.49,
    crowd=0.29,
    rivals=-0.26,
    likeness=0.48,
    best_match=0.2,
    recalled=1.5,
)
