import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('comparisons', '0005_rename_standing'),
    ]

    operations = [
        migrations.CreateModel(
            name='Analysis',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('input_versions', models.JSONField(default=dict, help_text='The version of each input when computed. Empty if never computed.')),
                ('name', models.CharField(max_length=200)),
                ('identity', models.CharField(help_text='A hash of the definition.', max_length=64, unique=True)),
                ('kind', models.CharField(choices=[('overlap', 'MeSH against text'), ('first_line', 'Suggested against reference'), ('titles', 'Named in the title')], max_length=20)),
                ('query', models.TextField(blank=True)),
                ('reference', models.TextField(blank=True, help_text='A text query or a list of PMIDs.')),
                ('selection_json', models.JSONField(default=dict)),
                ('result_json', models.TextField(blank=True)),
                ('citation_sets_json', models.TextField(blank=True, help_text='The PMIDs behind each count.')),
                ('comparison', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='comparisons.comparison')),
            ],
            options={
                'verbose_name_plural': 'analyses',
                'ordering': ['-pk'],
            },
        ),
    ]
