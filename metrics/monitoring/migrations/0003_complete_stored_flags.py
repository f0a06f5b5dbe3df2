import json

from django.db import migrations

STATUS_BY_KIND = {"drop": 0, "low": 1}


def complete_stored_flags(apps, schema_editor):
    """Fill the new columns, and restore flags that stopped holding only for lack of data."""
    flags = apps.get_model("monitoring", "Flag").objects.select_related("comparison")
    for flag in list(flags.defer("comparison__summary_json")):
        flag.comparison_identity = flag.comparison.identity if flag.comparison else ""
        # The latest reading of a closed flag is the one at closing, so it proves nothing.
        if not flag.closed_at and json.loads(flag.latest_json)[flag.kind]:
            flag.holds = True
        flag.status = STATUS_BY_KIND[flag.kind] if flag.holds else None
        flag.save(update_fields=["comparison_identity", "holds", "status"])


class Migration(migrations.Migration):
    dependencies = [("monitoring", "0002_track_recovery_and_recipients")]

    operations = [migrations.RunPython(complete_stored_flags, migrations.RunPython.noop)]
