"""The models that Midfold can talk to: a local one by default, hosted ones by name."""

from midfold.models.failures import explain_failure
from midfold.models.opening import OpenModel, open_model
from midfold.models.profile import LARGE, SMALL, Profile

__all__ = ["LARGE", "SMALL", "OpenModel", "Profile", "explain_failure", "open_model"]
