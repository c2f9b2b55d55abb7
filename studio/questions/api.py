"""Questions and answers, for programs."""

from typing import Any

from django.contrib.auth.models import User
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from annotation.models import Question
from annotation.questions.access import current_answers, get_question
from annotation.questions.accuracy import accuracies
from annotation.questions.answers import save_own_answer, withdraw_own_answer
from annotation.questions.editing import edit_question, question_of, save_question
from annotation.questions.standing import counts
from annotation.selection.filters import filtered_runs
from memory.store.access import get_project, get_run
from memory.store.models import Role
from studio.jobs.api import JobSerializer
from studio.jobs.queue import start
from studio.llm.spending import MAX_CAP
from studio.questions import jobs
from studio.web.api_base import ApiRequest, ApiView, validated


class SavedQuestionSerializer(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    text = serializers.CharField()
    name = serializers.CharField(required=False, allow_blank=True)
    kind = serializers.CharField(required=False, help_text="yes_no (default), choice or number.")
    choices = serializers.ListField(child=serializers.CharField(), required=False)
    is_tag = serializers.BooleanField(required=False, help_text="Only people answer it.")
    version = serializers.IntegerField(read_only=True)


class RewordingSerializer(serializers.Serializer):
    text = serializers.CharField(required=False)
    name = serializers.CharField(required=False, allow_blank=True)
    choices = serializers.ListField(child=serializers.CharField(), required=False)
    same_meaning = serializers.BooleanField(default=True, help_text="People's answers still hold.")
    version = serializers.IntegerField(required=False, help_text="The one that you read.")


class QuestionVersionSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    text = serializers.CharField()
    choices = serializers.ListField(child=serializers.CharField())
    author = serializers.CharField()
    created_at = serializers.DateTimeField()


class ValueCountSerializer(serializers.Serializer):
    value = serializers.CharField(help_text="A value for the filter `answer.ID`.")
    runs = serializers.IntegerField()
    by_people = serializers.IntegerField()


class ProportionSerializer(serializers.Serializer):
    hits = serializers.IntegerField()
    total = serializers.IntegerField()
    share = serializers.FloatField()
    interval = serializers.ListField(child=serializers.FloatField(), help_text="At 95%.")


class ValueAccuracySerializer(serializers.Serializer):
    value = serializers.CharField()
    precision = ProportionSerializer(allow_null=True)
    recall = ProportionSerializer(allow_null=True)


class AccuracySerializer(serializers.Serializer):
    version = serializers.IntegerField()
    model = serializers.CharField()
    agreement = ProportionSerializer()
    values = ValueAccuracySerializer(many=True)
    mean_error = serializers.FloatField(allow_null=True)


class QuestionDetailSerializer(SavedQuestionSerializer):
    versions = QuestionVersionSerializer(many=True)
    counts = ValueCountSerializer(many=True)
    accuracy = AccuracySerializer(many=True)


class RunAnswerSerializer(serializers.Serializer):
    run = serializers.IntegerField(source="run_id", read_only=True)
    value = serializers.JSONField(help_text="Always text when it is read.")
    explanation = serializers.CharField(required=False, allow_blank=True)
    turns = serializers.ListField(child=serializers.IntegerField(), read_only=True)
    origin = serializers.CharField(read_only=True, help_text="person or model.")
    credit = serializers.CharField(read_only=True)
    version = serializers.IntegerField(read_only=True)
    updated_at = serializers.DateTimeField(read_only=True)


class AskingSerializer(serializers.Serializer):
    runs = serializers.CharField(default="", allow_blank=True, help_text="A filter: batch=nightly")
    model = serializers.CharField(default="", allow_blank=True, max_length=200)
    trial = serializers.BooleanField(default=False, help_text="Only ten of the runs.")
    cap = serializers.IntegerField(default=None, allow_null=True, min_value=1, max_value=MAX_CAP)


class AskingCostSerializer(serializers.Serializer):
    runs = serializers.IntegerField()
    calls = serializers.IntegerField()
    tokens = serializers.IntegerField()


class QuestionList(ApiView):
    serializer_class = SavedQuestionSerializer

    @extend_schema(responses=SavedQuestionSerializer(many=True))
    def get(self, request: ApiRequest, project_name: str) -> Response:
        """The project's questions and tags."""
        return self.page_of(get_project(request.user, project_name).questions.all())

    @extend_schema(responses={200: SavedQuestionSerializer, 201: SavedQuestionSerializer})
    def post(self, request: ApiRequest, project_name: str) -> Response:
        """Save a question. One in the same words is returned, and not saved twice."""
        project = get_project(request.user, project_name, Role.REVIEWER)
        question = question_of(
            request.user, project, **validated(SavedQuestionSerializer, request.data)
        )
        status = 200 if question.pk else 201
        return Response(SavedQuestionSerializer(save_question(request.user, question)).data, status)


class QuestionDetail(ApiView):
    serializer_class = QuestionDetailSerializer

    def get(self, request: ApiRequest, question_id: int) -> Response:
        """With its versions, the counts of its answers, and each model's precision and recall."""
        return _detail(request.user, get_question(request.user, question_id))

    @extend_schema(request=RewordingSerializer)
    def patch(self, request: ApiRequest, question_id: int) -> Response:
        """New words or choices make a new version."""
        question = get_question(request.user, question_id, Role.REVIEWER)
        edit_question(request.user, question, **validated(RewordingSerializer, request.data))
        return _detail(request.user, question)

    def delete(self, request: ApiRequest, question_id: int) -> Response:
        """With all its answers."""
        jobs.delete_question(request.user, get_question(request.user, question_id))
        return Response(status=204)


class AskingEstimate(ApiView):
    serializer_class = AskingSerializer

    @extend_schema(responses=AskingCostSerializer)
    def post(self, request: ApiRequest, question_id: int) -> Response:
        """What asking would cost. It calls no model."""
        question, run_ids, sent = _to_ask(request, question_id)
        cost = jobs.estimate(question, run_ids, sent["model"])
        return Response({"runs": len(run_ids), "calls": cost.calls, "tokens": cost.tokens})


class Asking(ApiView):
    serializer_class = AskingSerializer

    @extend_schema(responses={202: JobSerializer})
    def post(self, request: ApiRequest, question_id: int) -> Response:
        """Have a model answer it, of the runs that it has not answered yet."""
        question, run_ids, sent = _to_ask(request, question_id)
        jobs.require_idle(question)
        job = start(jobs.asking_job(request.user, question, run_ids, sent["model"], sent["cap"]))
        return Response(JobSerializer(job).data, 202)


class AnswerList(ApiView):
    serializer_class = RunAnswerSerializer

    @extend_schema(responses=RunAnswerSerializer(many=True))
    def get(self, request: ApiRequest, question_id: int) -> Response:
        """Every model's and person's answer that holds for the newest version."""
        question = get_question(request.user, question_id)
        answers = current_answers(request.user, question.project)
        return self.page_of(answers.filter(question=question))


class OwnAnswer(ApiView):
    serializer_class = RunAnswerSerializer

    def put(self, request: ApiRequest, question_id: int, run_id: int) -> Response:
        """Your own answer, as a person. It stands over any model's."""
        question = get_question(request.user, question_id, Role.REVIEWER)
        run, sent = get_run(request.user, run_id), validated(RunAnswerSerializer, request.data)
        return Response(
            RunAnswerSerializer(save_own_answer(request.user, question, run, **sent)).data
        )

    def delete(self, request: ApiRequest, question_id: int, run_id: int) -> Response:
        """Withdraw it."""
        question = get_question(request.user, question_id, Role.REVIEWER)
        withdraw_own_answer(request.user, question, get_run(request.user, run_id))
        return Response(status=204)


def _detail(user: User, question: Question) -> Response:
    detail = {
        **SavedQuestionSerializer(question).data,
        "versions": question.versions.select_related("author").order_by("number"),
        "counts": counts(user, question),
        "accuracy": accuracies(user, question),
    }
    return Response(QuestionDetailSerializer(detail).data)


def _to_ask(request: ApiRequest, question_id: int) -> tuple[Question, list[int], dict[str, Any]]:
    question = get_question(request.user, question_id, Role.OWNER)
    sent = validated(AskingSerializer, request.data)
    runs = filtered_runs(request.user, question.project, sent["runs"])
    run_ids = jobs.unanswered(question, runs, sent["model"])
    return question, jobs.trial(request.user, question, run_ids) if sent["trial"] else run_ids, sent
