import django.db.models.deletion
import django.utils.timezone
import memory.store.fields
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('store', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Guidelines',
            fields=[
                ('project', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='store.project')),
                ('text', models.TextField(null=True)),
                ('categories', memory.store.fields.StructField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='StoredClues',
            fields=[
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='store.run')),
                ('basis', models.CharField(max_length=200)),
                ('clues', memory.store.fields.StructField()),
            ],
        ),
        migrations.CreateModel(
            name='Label',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('turn', models.IntegerField(null=True)),
                ('kind', models.CharField(max_length=20)),
                ('slot', models.CharField(max_length=32)),
                ('origin', models.CharField(choices=[('person', 'person'), ('model', 'model'), ('import', 'import')], max_length=10)),
                ('credit', models.TextField()),
                ('final', models.BooleanField(default=False)),
                ('from_suggestion', models.BooleanField(default=False)),
                ('body', models.JSONField(null=True)),
                ('version', models.IntegerField(default=0)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('updated_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('author', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('event', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='store.storedevent')),
                ('other_event', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='store.storedevent')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.project')),
                ('run', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.run')),
            ],
        ),
        migrations.CreateModel(
            name='LabelVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.IntegerField()),
                ('body', models.JSONField(null=True)),
                ('change', models.UUIDField(null=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('label', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='versions', to='annotation.label')),
            ],
        ),
        migrations.CreateModel(
            name='Queue',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('kind', models.CharField(choices=[('runs', 'Runs'), ('recalls', 'Recalls')], default='runs', max_length=10)),
                ('source', models.TextField(default='')),
                ('reviews_per_item', models.PositiveSmallIntegerField(default=1)),
                ('claim_minutes', models.PositiveIntegerField(default=30)),
                ('hide_suggestions', models.BooleanField(default=False)),
                ('all_reviewers', models.BooleanField(default=True)),
                ('closed', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='queues', to='store.project')),
                ('reviewers', models.ManyToManyField(related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Item',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('reviews', models.PositiveSmallIntegerField(default=0)),
                ('event', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.storedevent')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.run')),
                ('queue', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='items', to='annotation.queue')),
            ],
        ),
        migrations.CreateModel(
            name='Claim',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('state', models.CharField(choices=[('held', 'Held'), ('submitted', 'Submitted'), ('skipped', 'Skipped')], max_length=10)),
                ('until', models.DateTimeField()),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('item', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='claims', to='annotation.item')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('item', 'user'), name='one_claim')],
            },
        ),
        migrations.AddIndex(
            model_name='label',
            index=models.Index(fields=['project', 'run'], name='annotation__project_eda937_idx'),
        ),
        migrations.AddConstraint(
            model_name='label',
            constraint=models.UniqueConstraint(fields=('run', 'slot'), name='one_label_per_slot'),
        ),
        migrations.AddConstraint(
            model_name='labelversion',
            constraint=models.UniqueConstraint(fields=('label', 'number'), name='one_version'),
        ),
    ]
