"""Finding a measurement, for somebody who may see it."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from memory.errors import NotFound
from memory.store.access import projects_for
from memory.store.models import Project
from studio.plans.models import PlanMeasurement


def measurements_for(user: User) -> QuerySet[PlanMeasurement]:
    return PlanMeasurement.objects.filter(project__in=projects_for(user)).order_by("-pk")


def get_measurement(user: User, project: Project, measurement_id: int) -> PlanMeasurement:
    found = measurements_for(user).filter(project=project, pk=measurement_id).first()
    if found is None:
        raise NotFound(f"There is no measurement {measurement_id} in {project.name}.")
    return found
