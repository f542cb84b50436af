"""The models that Midfold can talk to: a local one by default, hosted ones by name."""

from midfold.agent.models.failures import explain_failure
from midfold.agent.models.opening import OpenModel, open_model

__all__ = ["OpenModel", "explain_failure", "open_model"]
