"""What is left to do of a deletion once its rows are gone."""

from django.db import models


class PendingDeletion(models.Model):
    """Stored with the removal of the rows, so that a deletion that is killed can be finished."""

    project_id = models.BigIntegerField()
    """No foreign key, since the project may be what was deleted."""
    files = models.JSONField(default=list)
    """Their names in the storage, or the digests that their names hold."""
    rewrites_database = models.BooleanField(default=True)
