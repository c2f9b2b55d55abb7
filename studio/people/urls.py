from django.urls import path

from studio.people import account, joining, project_settings

_settings = "projects/<str:project_name>/settings/"

pages = [
    path(_settings, project_settings.settings_page, name="project-settings"),
    path(f"{_settings}guidelines/", project_settings.save_guidelines, name="guidelines-save"),
    path(f"{_settings}categories/", project_settings.save_categories, name="categories-save"),
    path(f"{_settings}invitations/", project_settings.invite, name="invite"),
    path(
        f"{_settings}invitations/<int:invitation_id>/revoke/",
        project_settings.revoke_invitation,
        name="invitation-revoke",
    ),
    path("members/<int:member_id>/role/", project_settings.set_role, name="member-role"),
    path("members/<int:member_id>/remove/", project_settings.remove_member, name="member-remove"),
    path("join/<str:secret>/", joining.join, name="join"),
    path("account/", account.account, name="account"),
    path("account/password/", account.set_password, name="password-set"),
    path("account/tokens/", account.make_token, name="token-make"),
    path("account/tokens/<int:token_id>/revoke/", account.revoke_token, name="token-revoke"),
]
