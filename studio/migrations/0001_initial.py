import django.db.models.deletion
import django.utils.timezone
import memory.store.fields
import studio.gateway.protocol.history
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('annotation', '0001_initial'),
        ('store', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Job',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=60)),
                ('title', models.TextField()),
                ('link', models.TextField(default='')),
                ('state', models.CharField(choices=[('queued', 'Queued'), ('running', 'Running'), ('waiting', 'Waiting'), ('done', 'Done'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], db_index=True, default='queued', max_length=10)),
                ('attempt', models.IntegerField(default=0)),
                ('interruptions', models.IntegerField(default=0)),
                ('worker', models.CharField(default='', max_length=200)),
                ('heard_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('finished_at', models.DateTimeField(null=True)),
                ('done', models.BigIntegerField(default=0)),
                ('total', models.BigIntegerField(null=True)),
                ('note', models.TextField(default='')),
                ('error', models.TextField(default='')),
                ('parameters', memory.store.fields.StructField(default=dict)),
                ('result', memory.store.fields.StructField(default=dict)),
                ('parent', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='parts', to='studio.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='jobs', to='store.project')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='GatewaySettings',
            fields=[
                ('project', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='store.project')),
                ('mode', models.CharField(choices=[('paper', "Apply SAM and reminders, at the paper's budget"), ('project', "Apply this project's memory settings"), ('record', 'Only record')], default='paper', max_length=10)),
                ('agent_model', models.TextField(default='')),
                ('memory_model', models.TextField(default='')),
            ],
        ),
        migrations.CreateModel(
            name='Grounds',
            fields=[
                ('label', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='annotation.label')),
                ('assessment', memory.store.fields.StructField()),
                ('references', memory.store.fields.StructField()),
            ],
        ),
        migrations.CreateModel(
            name='Worker',
            fields=[
                ('name', models.CharField(max_length=200, primary_key=True, serialize=False)),
                ('heard_at', models.DateTimeField()),
                ('has_broker', models.BooleanField(default=True)),
            ],
        ),
        migrations.CreateModel(
            name='Allowance',
            fields=[
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='allowance', serialize=False, to='studio.job')),
                ('limit', models.BigIntegerField(null=True)),
                ('spent', models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Experiment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('design', memory.store.fields.StructField()),
                ('tasks', memory.store.fields.StructField(default=tuple)),
                ('reminder', models.TextField(default='')),
                ('job', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='studio.job')),
                ('pivot', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='annotation.label')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='experiments', to='store.project')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Invitation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.CharField(choices=[('viewer', 'Viewer'), ('reviewer', 'Reviewer'), ('owner', 'Owner')], max_length=10)),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('places', models.PositiveSmallIntegerField()),
                ('expires_at', models.DateTimeField()),
                ('made_by', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='invitations', to='store.project')),
            ],
        ),
        migrations.CreateModel(
            name='PlanMeasurement',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('model', models.TextField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('options', memory.store.fields.StructField()),
                ('summary', memory.store.fields.StructField()),
                ('probe', memory.store.fields.StructField(null=True)),
                ('job', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='studio.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='plan_measurements', to='store.project')),
            ],
        ),
        migrations.CreateModel(
            name='PairedRun',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('plan_turn', models.IntegerField()),
                ('plan_was_marked', models.BooleanField()),
                ('alarm_step', models.IntegerField(null=True)),
                ('signal', memory.store.fields.StructField()),
                ('pairing', memory.store.fields.StructField()),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.run')),
                ('measurement', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='paired_runs', to='studio.planmeasurement')),
            ],
        ),
        migrations.CreateModel(
            name='SignInLink',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('expires_at', models.DateTimeField()),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='StoredTree',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('task', models.CharField(max_length=200)),
                ('attempt', models.IntegerField()),
                ('engine', models.TextField()),
                ('failed_samples', models.IntegerField()),
                ('nodes', memory.store.fields.StructField()),
                ('experiment', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='trees', to='studio.experiment')),
            ],
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('start', models.CharField(max_length=12)),
                ('name', models.CharField(default='', max_length=100)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Trace',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('trace_id', models.CharField(max_length=32)),
                ('size', models.BigIntegerField(default=0)),
                ('has_ended', models.BooleanField(default=False)),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='traces', to='store.project')),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='store.run')),
            ],
        ),
        migrations.CreateModel(
            name='StoredSpan',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('span_id', models.CharField(max_length=16)),
                ('span', memory.store.fields.StructField()),
                ('trace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='spans', to='studio.trace')),
            ],
        ),
        migrations.CreateModel(
            name='CachedReply',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=64)),
                ('reply', memory.store.fields.StructField()),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'key'), name='one_reply')],
            },
        ),
        migrations.CreateModel(
            name='Dataset',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('version', models.IntegerField()),
                ('kind', models.CharField(max_length=20)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('stored_as', models.CharField(max_length=200)),
                ('size', models.BigIntegerField()),
                ('manifest', memory.store.fields.StructField()),
                ('created_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('job', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='studio.job')),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'version'), name='one_dataset_version')],
            },
        ),
        migrations.CreateModel(
            name='LiveRun',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=150)),
                ('memory_model', models.TextField(default='')),
                ('version', models.IntegerField(default=0)),
                ('ledger', memory.store.fields.StructField(default=studio.gateway.protocol.history.Ledger)),
                ('answered', memory.store.fields.StructField(default=tuple)),
                ('completion', memory.store.fields.StructField(null=True)),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.project')),
                ('replay', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='store.replay')),
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.run')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'name'), name='one_live_run')],
            },
        ),
        migrations.CreateModel(
            name='StoredRollout',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('arm', models.CharField(max_length=60)),
                ('task', models.CharField(max_length=200)),
                ('attempt', models.IntegerField()),
                ('path', memory.store.fields.StructField(default=tuple)),
                ('result', memory.store.fields.StructField()),
                ('experiment', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='rollouts', to='studio.experiment')),
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='rollout', to='store.run')),
                ('tree', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='leaves', to='studio.storedtree')),
            ],
            options={
                'indexes': [models.Index(fields=['experiment', 'task'], name='studio_stor_experim_d6d1ba_idx')],
            },
        ),
        migrations.AddConstraint(
            model_name='trace',
            constraint=models.UniqueConstraint(fields=('project', 'trace_id'), name='one_trace'),
        ),
        migrations.AddConstraint(
            model_name='storedspan',
            constraint=models.UniqueConstraint(fields=('trace', 'span_id'), name='one_span'),
        ),
    ]
