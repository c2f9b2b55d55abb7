"""Following and steering a job from a program."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from studio.api.base import ApiRequest, ApiView
from studio.jobs import queue
from studio.jobs.models import Job
from studio.jobs.views import get_job, job_to_steer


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


class CancelView(ApiView):
    serializer_class = JobSerializer

    @extend_schema(request=None)
    def post(self, request: ApiRequest, job_id: int) -> Response:
        """Stop a job. What it has stored so far stays."""
        queue.cancel(job_to_steer(request.user, job_id))
        return Response(JobSerializer(get_job(request.user, job_id)).data)


class RetryView(ApiView):
    serializer_class = JobSerializer

    @extend_schema(request=None)
    def post(self, request: ApiRequest, job_id: int) -> Response:
        """Take up a job that failed or was cancelled, from where it stopped."""
        queue.retry(job_to_steer(request.user, job_id))
        return Response(JobSerializer(get_job(request.user, job_id)).data)
