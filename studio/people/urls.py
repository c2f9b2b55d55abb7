from django.urls import path

from studio.people import views

_settings = "projects/<str:project_name>/settings/"

pages = [
    path(_settings, views.settings_page, name="project-settings"),
    path(f"{_settings}guidelines/", views.save_guidelines, name="guidelines-save"),
    path(f"{_settings}categories/", views.save_categories, name="categories-save"),
    path(f"{_settings}invitations/", views.invite, name="invite"),
    path(
        f"{_settings}invitations/<int:invitation_id>/revoke/",
        views.revoke_invitation,
        name="invitation-revoke",
    ),
    path("members/<int:member_id>/role/", views.set_role, name="member-role"),
    path("members/<int:member_id>/remove/", views.remove_member, name="member-remove"),
    path("join/<str:secret>/", views.join, name="join"),
    path("account/", views.account, name="account"),
    path("account/password/", views.set_password, name="password-set"),
    path("account/tokens/", views.make_token, name="token-make"),
    path("account/tokens/<int:token_id>/revoke/", views.revoke_token, name="token-revoke"),
]
