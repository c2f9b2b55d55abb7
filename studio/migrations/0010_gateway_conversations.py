import django.db.models.deletion
import django.utils.timezone
import memory.store.fields
from django.db import migrations, models


def date_live_runs(apps, schema_editor):
    """Or each would look active now, and a new attempt would pass for another sample of it."""
    runs = apps.get_model("store", "Run").objects.filter(pk=models.OuterRef("run"))
    started = models.Subquery(runs.values("created_at"))
    apps.get_model("studio", "LiveRun").objects.update(active_at=started)


class Migration(migrations.Migration):

    dependencies = [
        ('store', '0007_recorded_context'),
        ('studio', '0009_describe_stored_runs'),
    ]

    operations = [
        migrations.CreateModel(
            name='ResponseHistory',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('response_id', models.CharField(db_index=True, max_length=200)),
                ('earlier_id', models.BigIntegerField(null=True)),
                ('digest', models.CharField(max_length=16)),
                ('items', memory.store.fields.PackedStructField()),
            ],
        ),
        migrations.RemoveConstraint(
            model_name='liverun',
            name='one_live_run',
        ),
        migrations.RemoveField(
            model_name='liverun',
            name='answered',
        ),
        migrations.RemoveField(
            model_name='liverun',
            name='completion',
        ),
        migrations.AddField(
            model_name='liverun',
            name='active_at',
            field=models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AddField(
            model_name='liverun',
            name='finished',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='liverun',
            name='last_reply',
            field=models.CharField(default='', max_length=16),
        ),
        migrations.AddField(
            model_name='liverun',
            name='latest',
            field=memory.store.fields.StructField(default=dict),
        ),
        migrations.AddField(
            model_name='liverun',
            name='requests',
            field=models.IntegerField(default=1),
        ),
        migrations.AddIndex(
            model_name='liverun',
            index=models.Index(fields=['project', 'name', 'active_at'], name='studio_live_project_2d46ff_idx'),
        ),
        migrations.AddIndex(
            model_name='liverun',
            index=models.Index(fields=['project', 'name', 'last_reply'], name='studio_live_project_5aebef_idx'),
        ),
        migrations.AddField(
            model_name='responsehistory',
            name='live',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='responses', to='studio.liverun'),
        ),
        migrations.RunPython(date_live_runs, migrations.RunPython.noop),
    ]
