from django.db import migrations


def end_stale_credentials(apps, schema_editor):
    # Existing sessions, links and tokens have version 0, so only those of inactive users end.
    apps.get_model("accounts", "User").objects.filter(is_active=False).update(credential_version=1)
    # allauth's copies of User.email. A copy of a former address still signs in and gets resets.
    apps.get_model("account", "EmailAddress").objects.all().delete()


class Migration(migrations.Migration):

    dependencies = [
        ("account", "0009_emailaddress_unique_primary_email"),
        ("accounts", "0002_credential_version"),
    ]

    operations = [migrations.RunPython(end_stale_credentials, migrations.RunPython.noop)]
