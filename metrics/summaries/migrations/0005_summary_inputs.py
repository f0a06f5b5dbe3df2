from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('profiles', '0004_summary'),
    ]

    operations = [
        migrations.AddField(
            model_name='summary',
            name='inputs',
            field=models.JSONField(help_text='The SummaryInputs of the result.', null=True),
        ),
    ]
