import django.db.models.deletion
import django.utils.timezone
import memory.store.fields
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Project',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('slug', models.CharField(max_length=100, unique=True)),
                ('synthetic', models.BooleanField(default=False)),
                ('memory_settings', memory.store.fields.StructField(null=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('fingerprint', models.CharField(max_length=32)),
                ('format', models.CharField(max_length=40)),
                ('task_id', models.TextField(default='')),
                ('attempt', models.TextField(default='')),
                ('benchmark', models.TextField(default='')),
                ('task_key', models.CharField(max_length=32)),
                ('request', models.TextField(default='')),
                ('agent', models.TextField(default='')),
                ('model', models.TextField(default='')),
                ('outcome', models.CharField(choices=[('failure', 'failure'), ('success', 'success'), ('unknown', 'unknown')], default='unknown', max_length=10)),
                ('reward', models.FloatField(null=True)),
                ('incomplete', models.TextField(default='')),
                ('started_at', models.DateTimeField(null=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('turn_count', models.IntegerField(default=0)),
                ('message_count', models.IntegerField(default=0)),
                ('tool_call_count', models.IntegerField(default=0)),
                ('error_count', models.IntegerField(default=0)),
                ('opening_tokens', models.BigIntegerField(default=0)),
                ('tokens', models.BigIntegerField(default=0)),
                ('findings_cover', models.IntegerField(default=0)),
                ('source_id', models.CharField(default='', max_length=200)),
                ('parent_source_id', models.CharField(default='', max_length=200)),
                ('parent_call_id', models.TextField(default='')),
                ('source_name', models.TextField(default='')),
                ('source_line', models.IntegerField(null=True)),
                ('parent', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='children', to='store.run')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='store.project')),
            ],
        ),
        migrations.CreateModel(
            name='RunDetails',
            fields=[
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='details', serialize=False, to='store.run')),
                ('values', memory.store.fields.StructField()),
            ],
        ),
        migrations.CreateModel(
            name='Replay',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('origin', models.CharField(choices=[('recorded', 'recorded'), ('replayed', 'replayed'), ('asked', 'asked')], max_length=10)),
                ('engine', models.TextField()),
                ('policy', models.CharField(max_length=40)),
                ('batch', models.CharField(max_length=64, null=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('page_count', models.IntegerField(default=0)),
                ('recall_count', models.IntegerField(default=0)),
                ('intervention_count', models.IntegerField(default=0)),
                ('reminder_count', models.IntegerField(default=0)),
                ('failure_count', models.IntegerField(default=0)),
                ('call_count', models.IntegerField(default=0)),
                ('call_tokens', models.BigIntegerField(default=0)),
                ('call_latency_ms', models.BigIntegerField(default=0)),
                ('settings', memory.store.fields.StructField()),
                ('context_sizes', memory.store.fields.StructField(default=tuple)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='replays', to='store.run')),
            ],
        ),
        migrations.CreateModel(
            name='OutcomeChange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('before', models.CharField(choices=[('failure', 'failure'), ('success', 'success'), ('unknown', 'unknown')], max_length=10)),
                ('after', models.CharField(choices=[('failure', 'failure'), ('success', 'success'), ('unknown', 'unknown')], max_length=10)),
                ('source', models.TextField(default='')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='outcome_changes', to='store.run')),
            ],
        ),
        migrations.CreateModel(
            name='Fingerprint',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=32)),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.project')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.run')),
            ],
        ),
        migrations.CreateModel(
            name='SourceFile',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.TextField()),
                ('sha256', models.CharField(max_length=64)),
                ('size', models.BigIntegerField()),
                ('stored_as', models.CharField(max_length=200)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('also_holds', models.ManyToManyField(related_name='+', to='store.run')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='source_files', to='store.project')),
            ],
        ),
        migrations.AddField(
            model_name='run',
            name='source_file',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='runs', to='store.sourcefile'),
        ),
        migrations.CreateModel(
            name='StoredEvent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('turn', models.IntegerField()),
                ('kind', models.CharField(max_length=20)),
                ('origin', models.CharField(choices=[('recorded', 'recorded'), ('replayed', 'replayed'), ('asked', 'asked')], max_length=10)),
                ('engine', models.TextField()),
                ('silent', models.BooleanField(default=False)),
                ('event', memory.store.fields.StructField()),
                ('asked_by', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('replay', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='events', to='store.replay')),
            ],
        ),
        migrations.CreateModel(
            name='StoredFinding',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=40)),
                ('finding', memory.store.fields.StructField()),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='findings', to='store.run')),
            ],
        ),
        migrations.CreateModel(
            name='StoredTurn',
            fields=[
                ('id', models.BigIntegerField(primary_key=True, serialize=False)),
                ('number', models.IntegerField()),
                ('tokens', models.IntegerField()),
                ('has_error', models.BooleanField()),
                ('tool', models.TextField()),
                ('messages', memory.store.fields.PackedStructField()),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='turns', to='store.run')),
            ],
        ),
        migrations.CreateModel(
            name='Member',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.CharField(choices=[('viewer', 'Viewer'), ('reviewer', 'Reviewer'), ('owner', 'Owner')], max_length=10)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='members', to='store.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('user', 'project'), name='one_membership')],
            },
        ),
        migrations.AddConstraint(
            model_name='replay',
            constraint=models.UniqueConstraint(fields=('run', 'batch'), name='one_per_batch'),
        ),
        migrations.AddConstraint(
            model_name='fingerprint',
            constraint=models.UniqueConstraint(fields=('project', 'digest'), name='one_run'),
        ),
        migrations.AddConstraint(
            model_name='sourcefile',
            constraint=models.UniqueConstraint(fields=('project', 'sha256'), name='one_original'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['project', 'outcome', 'id'], name='store_run_project_943e23_idx'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['project', 'task_key'], name='store_run_project_c066c4_idx'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['project', 'source_id'], name='store_run_project_bcdf1e_idx'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['project', 'parent_source_id'], name='store_run_project_2564a8_idx'),
        ),
        migrations.AddIndex(
            model_name='storedevent',
            index=models.Index(fields=['replay', 'turn'], name='store_store_replay__023d81_idx'),
        ),
    ]
