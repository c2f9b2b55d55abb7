"""An MCP server, through which a coding agent reads runs and writes drafts and answers."""
