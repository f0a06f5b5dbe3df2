import django.db.models.deletion
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('jobs', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='SearchKey',
            fields=[
                ('pmid', models.IntegerField(primary_key=True, serialize=False)),
                ('words', models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name='Wording',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pmid', models.IntegerField(db_index=True)),
                ('digest', models.BigIntegerField()),
                ('data', models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name='Batch',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('state', models.CharField(choices=[('reading', 'Reading'), ('preview', 'Ready to import'), ('queued', 'Waiting'), ('storing', 'Importing'), ('done', 'Imported'), ('failed', 'Failed'), ('cancelled', 'Cancelled'), ('removing', 'Removing'), ('removed', 'Removed')], default='reading', max_length=10)),
                ('source_name', models.CharField(blank=True, help_text="Empty means each format's usual source.", max_length=100)),
                ('wants_preview', models.BooleanField(default=False)),
                ('cancel_requested', models.BooleanField(default=False)),
                ('error', models.TextField(blank=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('finished_at', models.DateTimeField(blank=True, null=True)),
                ('last_entry_id', models.BigIntegerField(default=0)),
                ('added', models.PositiveIntegerField(default=0)),
                ('revised', models.PositiveIntegerField(default=0)),
                ('unchanged', models.PositiveIntegerField(default=0)),
                ('withdrawn', models.PositiveIntegerField(default=0)),
                ('skipped', models.PositiveIntegerField(default=0)),
                ('created_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('job', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='jobs.job')),
            ],
            options={
                'verbose_name_plural': 'batches',
                'ordering': ['-pk'],
            },
        ),
        migrations.CreateModel(
            name='Journal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('nlm_id', models.TextField(blank=True, verbose_name='NLM id')),
                ('name', models.TextField()),
            ],
            options={
                'ordering': ['name', 'pk'],
                'constraints': [models.UniqueConstraint(condition=models.Q(('nlm_id', ''), _negated=True), fields=('nlm_id',), name='journal_id_once')],
            },
        ),
        migrations.CreateModel(
            name='Citation',
            fields=[
                ('pmid', models.IntegerField(primary_key=True, serialize=False, verbose_name='PMID')),
                ('withdrawn', models.BooleanField(default=False)),
                ('year', models.IntegerField(null=True)),
                ('month', models.DateField(help_text='Month completed, else month published.', null=True)),
                ('completed', models.DateField(null=True)),
                ('volume', models.TextField(blank=True)),
                ('issue', models.TextField(blank=True)),
                ('publication_types', models.JSONField(default=list)),
                ('title', models.TextField(blank=True)),
                ('abstract', models.TextField(blank=True)),
                ('batch', models.ForeignKey(db_constraint=False, db_index=False, help_text='The first to bring it.', on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='citations.batch')),
                ('journal', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='citations', to='citations.journal')),
            ],
        ),
        migrations.CreateModel(
            name='Source',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('is_model', models.BooleanField(default=False)),
            ],
            options={
                'ordering': ['name'],
                'constraints': [models.UniqueConstraint(django.db.models.functions.text.Lower('name'), name='source_name_once')],
            },
        ),
        migrations.CreateModel(
            name='BatchFile',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.TextField()),
                ('format', models.TextField()),
                ('caution', models.TextField(blank=True, help_text='What this format cannot be trusted for.')),
                ('records', models.PositiveIntegerField(default=0)),
                ('methods', models.JSONField(default=dict, help_text='Term sets by indexing method.')),
                ('batch', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='files', to='citations.batch')),
                ('source', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='files', to='citations.source')),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='TermSet',
            fields=[
                ('id', models.BigIntegerField(primary_key=True, serialize=False)),
                ('rank', models.BigIntegerField(help_text="Orders a source's snapshots; ties go by id.")),
                ('method', models.TextField(blank=True)),
                ('date', models.DateField(help_text='Date revised, else date completed.', null=True)),
                ('heading_count', models.IntegerField()),
                ('data', models.TextField()),
                ('batch', models.ForeignKey(db_constraint=False, db_index=False, help_text='The first to bring it.', on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='citations.batch')),
                ('citation', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='term_sets', to='citations.citation')),
                ('source', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='term_sets', to='citations.source')),
            ],
        ),
        migrations.CreateModel(
            name='Label',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.TextField()),
                ('value', models.TextField()),
                ('citation', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='labels', to='citations.citation')),
                ('file', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='citations.batchfile')),
                ('term_set', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='citations.termset')),
            ],
        ),
        migrations.CreateModel(
            name='Entry',
            fields=[
                ('id', models.BigIntegerField(primary_key=True, serialize=False)),
                ('pmid', models.IntegerField(null=True)),
                ('outcome', models.CharField(choices=[('added', 'added'), ('revised', 'revised'), ('unchanged', 'unchanged'), ('withdrawn', 'withdrawn'), ('skipped', 'skipped')], max_length=10)),
                ('rank', models.BigIntegerField()),
                ('text_digest', models.BigIntegerField(help_text='Null if the record had no text.', null=True)),
                ('note', models.TextField(blank=True)),
                ('batch', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='entries', to='citations.batch')),
                ('file', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='citations.batchfile')),
                ('term_set', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='citations.termset')),
            ],
            options={
                'verbose_name_plural': 'entries',
            },
        ),
        migrations.CreateModel(
            name='Upload',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.TextField()),
                ('path', models.TextField(help_text='Relative to the data folder.')),
                ('size', models.BigIntegerField()),
                ('sha256', models.CharField(max_length=64)),
                ('preview', models.JSONField(help_text='What reading found; null until then.', null=True)),
                ('batch', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='uploads', to='citations.batch')),
                ('job', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='jobs.job')),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.AddIndex(
            model_name='citation',
            index=models.Index(fields=['journal', 'month'], name='citation_journal_month'),
        ),
        migrations.AddIndex(
            model_name='citation',
            index=models.Index(condition=models.Q(('withdrawn', True)), fields=['pmid'], name='citation_withdrawn'),
        ),
        migrations.AddIndex(
            model_name='termset',
            index=models.Index(fields=['citation', 'source', 'rank'], name='termset_snapshots'),
        ),
        migrations.AddIndex(
            model_name='label',
            index=models.Index(fields=['citation'], name='label_citation'),
        ),
        migrations.AddIndex(
            model_name='entry',
            index=models.Index(fields=['pmid'], name='entry_pmid'),
        ),
        migrations.AddIndex(
            model_name='entry',
            index=models.Index(fields=['batch', 'id'], name='entry_batch'),
        ),
    ]
