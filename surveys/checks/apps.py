from django.apps import AppConfig


class ChecksConfig(AppConfig):
    name = "surveys.checks"

    def ready(self) -> None:
        from mtifl_eval.citations.signals import batch_imported, batch_removed
        from surveys.checks.tasks import request_checks

        batch_imported.connect(request_checks)
        batch_removed.connect(request_checks)
