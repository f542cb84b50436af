"""The analyst: its models, tools, conversations, subagents and answer checks."""
