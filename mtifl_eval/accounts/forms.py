from typing import Any

from django import forms
from django.contrib.auth.forms import BaseUserCreationForm

from mtifl_eval.accounts.models import AuditEvent, Role, User

ROLE_DESCRIPTIONS = {
    Role.ADMIN: "uploads batches, invites people and runs the service",
    Role.HEAD: "sets up studies, comparisons and reviews, and reads the results",
    Role.SENIOR: "explains what was removed, added or wrong",
    Role.INDEXER: "rates citations",
}


class FirstAdminForm(BaseUserCreationForm):
    class Meta:
        model = User
        fields = ["username", "name"]


class UserForm(forms.ModelForm):
    roles = forms.MultipleChoiceField(
        choices=[(role.value, f"{role.label}: {duty}") for role, duty in ROLE_DESCRIPTIONS.items()],
        widget=forms.CheckboxSelectMultiple,
        initial=[Role.INDEXER],
    )

    class Meta:
        model = User
        fields = ["username", "name", "email", "is_active"]
        labels = {"is_active": "May sign in"}
        help_texts = {
            "email": "For the invitation, reminders and sign-on. Without one, pass the link on.",
            "is_active": "Untick when someone leaves. Their answers stay. Their sessions, links "
            "and API tokens end permanently.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["roles"] = self.instance.roles
        else:
            del self.fields["is_active"]
            self.instance.set_unusable_password()

    def clean_email(self) -> str:
        email = self.cleaned_data["email"].lower()
        if self._is_login_taken(username__iexact=email):
            raise forms.ValidationError("Someone has that address as their username.")
        return email

    def clean_username(self) -> str:
        username = self.cleaned_data["username"]
        if self._is_login_taken(email=username.lower()):
            raise forms.ValidationError("That is someone else’s email address.")
        return username

    def _is_login_taken(self, **lookup: str) -> bool:
        # The sign-in form takes a username or an address, and each must identify one account.
        return User.objects.exclude(pk=self.instance.pk).filter(**lookup).exists()


def format_audit_action(action: str) -> str:
    """Return "Sign in: failed" for the `action` "sign_in.failed"."""
    return action.replace(".", ": ").replace("_", " ").capitalize()


class AuditFilterForm(forms.Form):
    actor = forms.ModelChoiceField(
        User.objects.all(), label="Person", required=False, empty_label="Anyone"
    )
    action = forms.ChoiceField(required=False)
    text = forms.CharField(label="Containing", required=False)
    since = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))

    LOOKUPS = {
        "actor": "actor",
        "action": "action",
        "text": "detail__icontains",
        "since": "at__date__gte",
        "until": "at__date__lte",
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        actions = AuditEvent.objects.order_by("action").values_list("action", flat=True).distinct()
        choices = [("", "Any"), *((action, format_audit_action(action)) for action in actions)]
        self.fields["action"].choices = choices  # type: ignore[attr-defined]

    def build_lookups(self) -> dict[str, Any]:
        self.is_valid()
        return {self.LOOKUPS[name]: value for name, value in self.cleaned_data.items() if value}
