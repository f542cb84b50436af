"""What a model can do. Every reply is bounded, and says what it left out."""

from midfold.agent.tools.tool import Result, Tool, parameters
from midfold.agent.tools.traces import trace_tools

__all__ = ["Result", "Tool", "parameters", "trace_tools"]
