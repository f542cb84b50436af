"""Errors that a user can act on. The command line prints them without a traceback."""


class MidfoldError(Exception):
    """An expected failure. Its message, of one or two lines, names the cause and the remedy."""


class BudgetTooSmall(MidfoldError):
    """What must be in every view does not fit the budget, even when shrunk."""

    def __init__(self, needed: int, budget: int, tool_tokens: int = 0) -> None:
        super().__init__(needed, budget, tool_tokens)
        self.needed = needed
        self.budget = budget
        self.tool_tokens = tool_tokens

    def __str__(self) -> str:
        schemas = f" ({self.tool_tokens} for tool schemas)" if self.tool_tokens else ""
        return (
            f"The smallest view of this conversation needs {self.needed} tokens{schemas}, but the "
            f"budget is {self.budget}. Raise the budget, or shorten what cannot be folded, such as "
            "the system prompt and the tools."
        )
