from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('rating', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='assignment',
            name='given_at',
            field=models.FloatField(help_text='AnswerTime.latest of the answer; before answered_at if it was queued.', null=True),
        ),
        migrations.AddField(
            model_name='study',
            name='seen_by',
            field=models.ManyToManyField(help_text='They read its arms or results when they could not rate in it.', related_name='+', to=settings.AUTH_USER_MODEL),
        ),
    ]
