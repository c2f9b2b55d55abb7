"""Following and steering a job from a program."""

import time

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from studio.jobs import queue
from studio.jobs.models import Job
from studio.jobs.views import get_job, job_to_steer
from studio.web.api_base import ApiRequest, ApiView

CANCEL_SECONDS = 10


class JobSerializer(serializers.ModelSerializer):
    project = serializers.CharField(source="project.slug")
    result = serializers.DictField()

    class Meta:
        model = Job
        fields = [
            *("id", "project", "title", "state", "cancelling"),
            *("done", "total", "note", "error", "result"),
        ]


class JobView(ApiView):
    serializer_class = JobSerializer

    def get(self, request: ApiRequest, job_id: int) -> Response:
        """A job's state and progress, and once it is done its result."""
        return Response(JobSerializer(get_job(request.user, job_id)).data)


class CancelView(ApiView):
    serializer_class = JobSerializer

    @extend_schema(request=None)
    def post(self, request: ApiRequest, job_id: int) -> Response:
        """Stop a job. What it has stored so far stays.

        The answer waits up to ten seconds for the work to stop. After that it is `cancelling`.
        """
        queue.cancel(job_to_steer(request.user, job_id))
        deadline = time.monotonic() + CANCEL_SECONDS
        while (job := get_job(request.user, job_id)).cancelling and time.monotonic() < deadline:
            time.sleep(0.1)
        return Response(JobSerializer(job).data)


class RetryView(ApiView):
    serializer_class = JobSerializer

    @extend_schema(request=None)
    def post(self, request: ApiRequest, job_id: int) -> Response:
        """Take up a job that failed or was cancelled, from where it stopped."""
        queue.retry(job_to_steer(request.user, job_id))
        return Response(JobSerializer(get_job(request.user, job_id)).data)
