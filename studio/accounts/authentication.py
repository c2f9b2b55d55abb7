"""`Authorization: Bearer TOKEN` for the API."""

from django.contrib.auth.models import User
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from studio.accounts.credentials import user_of_token


class BearerToken(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, None]:
        user = user_of_token(key)
        if user is None:
            raise AuthenticationFailed(
                "The token is unknown, or was revoked. Get a new one with `cuebook token`."
            )
        return user, None
