"""Following a job from a program."""

from rest_framework import serializers
from rest_framework.response import Response

from studio.api.base import ApiRequest, ApiView
from studio.jobs.models import Job
from studio.jobs.views import get_job


class JobSerializer(serializers.ModelSerializer):
    project = serializers.CharField(source="project.slug")
    result = serializers.DictField()

    class Meta:
        model = Job
        fields = ["id", "project", "title", "state", "done", "total", "note", "error", "result"]


class JobView(ApiView):
    serializer_class = JobSerializer

    def get(self, request: ApiRequest, job_id: int) -> Response:
        """A job's state and progress, and once it is done its result."""
        return Response(JobSerializer(get_job(request.user, job_id)).data)
