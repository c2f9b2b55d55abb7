"""The page that sets up a project's gateway and lists the runs that came through it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from memory.store.access import get_project, require_role, runs_for
from memory.store.models import Project, Role
from studio.gateway.models import GatewaySettings, LiveRun
from studio.llm.specs import model_choices
from studio.submissions.stamps import unchanged
from studio.web.requests import Request, paginate, public_url


class GatewayForm(forms.ModelForm):
    mode = forms.ChoiceField(
        label="Memory", choices=GatewaySettings.Mode.choices, widget=forms.RadioSelect
    )
    agent_model = forms.ChoiceField(label="The agent's requests go to", required=False)
    memory_model = forms.ChoiceField(
        label="Cues, recalls and reminders are written by",
        required=False,
        help_text="A model adds two calls before each of the agent's turns, and has no token cap.",
    )

    class Meta:
        model = GatewaySettings
        fields = ["mode", "agent_model", "memory_model"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        fields: dict[str, Any] = self.fields
        fields["agent_model"].choices = model_choices() or [("", "No model is configured")]
        fields["memory_model"].choices = [("", "the extractive engine"), *model_choices()]


def gateway(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    is_post = request.method == "POST"
    form = GatewayForm(request.POST if is_post else None, instance=GatewaySettings.of(project))
    if is_post:
        require_role(request.user, project, Role.OWNER)
        with unchanged(request, project, lambda: _saved(project)):
            if form.is_valid():
                form.save()
                messages.success(request, "Saved. Runs that have started keep the memory they had.")
                return redirect("gateway", project.slug)
    live_runs = LiveRun.objects.filter(project=project, run__in=runs_for(request.user))
    listed = live_runs.select_related("run", "replay").defer("ledger", "latest")
    completions = reverse("gateway-completions", args=[project.slug, "my-run"])
    context = {
        "project": project,
        "form": form,
        "has_model": bool(model_choices()),
        "base_url": public_url(request, completions.removesuffix("/v1/chat/completions")),
        "page": paginate(request, listed.order_by("-pk"), 25),
    }
    return render(request, "gateway/gateway.html", context)


def _saved(project: Project) -> dict[str, Any]:
    return dict(GatewayForm(instance=GatewaySettings.of(project)).initial)
