"""Everything about the gateway that needs no database: requests, histories and streams."""
