from django.urls import path

from studio.plans import api, views

PLANS = "projects/<str:project_name>/plans/"

pages = [
    path(PLANS, views.plans, name="plans"),
    path(f"{PLANS}<int:measurement_id>/", views.plans, name="plan-measurement"),
    path(f"{PLANS}<int:measurement_id>/judge/", views.judge, name="plan-judge"),
    path(f"{PLANS}<int:measurement_id>/figures.json", views.download_figures, name="plan-figures"),
    path(f"{PLANS}<int:measurement_id>/probe.json", views.download_probe, name="plan-probe"),
]
routes = [path(PLANS, api.PlanMeasurements.as_view(), name="api-plans")]
