from django.db import migrations, models


def number_existing_rounds(apps, schema_editor):
    """A stored round keeps the number under which the audit log records it."""
    rounds = apps.get_model("rating", "Study").objects.filter(is_round=True)
    rounds.update(round_number=models.F("pk"))


class Migration(migrations.Migration):
    dependencies = [("rating", "0002_answer_time_and_seen_by")]

    operations = [
        migrations.AddField(
            model_name="study",
            name="round_number",
            field=models.PositiveIntegerField(null=True, unique=True),
        ),
        migrations.RunPython(number_existing_rounds, migrations.RunPython.noop),
    ]
