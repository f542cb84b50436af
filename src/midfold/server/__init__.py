"""The OTLP receiver, the web page and the MCP server."""
