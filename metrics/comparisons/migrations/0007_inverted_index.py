import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('citations', '0008_delete_search_keys'),
        ('comparisons', '0006_scoring_options_and_baselines'),
    ]

    operations = [
        migrations.CreateModel(
            name='IndexSegment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('bucket', models.SmallIntegerField(help_text='A hash of each of its tokens.')),
                ('postings', models.BinaryField(help_text='MessagePack: packed PMIDs by token.')),
            ],
        ),
        migrations.AddIndex(
            model_name='excludedcitation',
            index=models.Index(fields=['comparison', 'reason', 'citation'], name='left_out_reason'),
        ),
        migrations.AddField(
            model_name='indexsegment',
            name='comparison',
            field=models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='index_segments', to='comparisons.comparison'),
        ),
        migrations.AddIndex(
            model_name='indexsegment',
            index=models.Index(fields=['comparison', 'bucket'], name='segment_bucket'),
        ),
    ]
