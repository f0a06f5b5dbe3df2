from typing import Any

from django.contrib.auth.tokens import PasswordResetTokenGenerator


class ResetKeyGenerator(PasswordResetTokenGenerator):
    """Makes reset keys that expire with `User.credential_version`.

    It does not extend allauth's generator, which copies the user's address to `EmailAddress`.
    That copy would still sign in and receive resets after an admin changes the address.
    """

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        return f"{super()._make_hash_value(user, timestamp)}:{user.credential_version}"
