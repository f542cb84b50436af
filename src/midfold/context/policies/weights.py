"""The weights of the logistic model of need. Written by `benchmarks/policy.py fit`."""

from midfold.context.policies.signals import Features

WEIGHTS = Features(
    bias=-3.97,
    age=-0.37,
    user_said=0.44,
    assistant_said=0.59,
    in_prose=0.46,
    in_error=1.0,
    mentions=-0.38,
    was_argument=0.18,
    recurs_unused=0.08,
    argument_key=0.06,
    argument_shape=0.41,
    id_key=0.05,
    id_like=1.74,
    quantity=-1.27,
    crowd=-0.01,
    rivals=-0.07,
    lone_id=0.8,
    likeness=0.42,
    best_match=0.17,
    recalled=1.5,
)
