"""What a model can do. Every reply is bounded, and says what it left out."""

from midfold.analyst.tools.tool import Tool, ToolResult
from midfold.analyst.tools.traces import trace_tools

__all__ = ["Tool", "ToolResult", "trace_tools"]
