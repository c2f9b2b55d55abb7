from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from studio.accounts import views

_sign_in = LoginView.as_view(template_name="accounts/sign_in.html", form_class=views.SignInForm)

pages = [
    path("sign-in/", _sign_in, name="sign-in"),
    path("sign-in/<str:secret>/", views.sign_in_by_link, name="sign-in-link"),
    path("sign-out/", login_not_required(LogoutView.as_view()), name="sign-out"),
]
