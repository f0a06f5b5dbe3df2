"""Shortens term keys over the column's length, which SQLite does not enforce."""

from hashlib import sha256

from django.db import migrations
from django.db.models.functions import Length

MAX_KEY_LENGTH = 265


def shorten_long_keys(apps, schema_editor):
    for name in ("Judgement", "Settlement"):
        rows = apps.get_model("review", name).objects
        long_rows = rows.alias(length=Length("term")).filter(length__gt=MAX_KEY_LENGTH)
        for pk, key in list(long_rows.values_list("pk", "term")):
            rows.filter(pk=pk).update(term=f"{key[:60]}… {sha256(key.encode()).hexdigest()}")


class Migration(migrations.Migration):
    dependencies = [("review", "0003_mark_unblinded_auditors")]
    operations = [migrations.RunPython(shorten_long_keys, migrations.RunPython.noop)]
