"""Everything about the gateway that needs no database.

`interface` says what a protocol is, and `chat`, `messages` and `responses` are the three. A request
(`request`) is matched to its run (`conversations`, `history`), given memory (`steering`,
`rewriting`) and carried to the model and back (`relay`, `upstream`).
"""
