import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('studio', '0004_model_usage'),
    ]

    operations = [
        migrations.CreateModel(
            name='PendingDeletion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('project_id', models.BigIntegerField()),
                ('files', models.JSONField(default=list)),
                ('rewrites_database', models.BooleanField(default=True)),
            ],
        ),
        migrations.CreateModel(
            name='DeletedAttempt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('arm', models.CharField(max_length=60)),
                ('task', models.CharField(max_length=200)),
                ('attempt', models.IntegerField()),
                ('experiment', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='deleted_attempts', to='studio.experiment')),
            ],
        ),
    ]
