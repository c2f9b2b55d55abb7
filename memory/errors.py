"""The one kind of error that is meant for users."""


class Refused(Exception):
    """Something cannot be done as asked. The message names the thing, the cause and the way out.

    Pages, the API, jobs and commands all show the message as it is, without a traceback.
    """


class Conflict(Refused):
    """Somebody else changed the thing first."""


class Forbidden(Refused):
    """The person can see the thing, but their role does not allow this."""


class NotFound(Refused):
    """The thing does not exist, or the person may not know that it does."""
