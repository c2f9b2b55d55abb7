"""Members, invitations, tokens and a project's guidelines."""
