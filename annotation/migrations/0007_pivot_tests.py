import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import memory.store.fields


class Migration(migrations.Migration):

    dependencies = [
        ('annotation', '0006_causes'),
    ]

    operations = [
        migrations.CreateModel(
            name='PivotTest',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('turn', models.IntegerField()),
                ('reminder', models.TextField()),
                ('right_action', memory.store.fields.StructField()),
                ('model', models.TextField()),
                ('judge', models.TextField()),
                ('judged', models.BooleanField()),
                ('temperature', models.FloatField()),
                ('sample_count', models.IntegerField()),
                ('with_reminder', memory.store.fields.StructField()),
                ('without_reminder', memory.store.fields.StructField()),
                ('complete', models.BooleanField()),
                ('caveats', memory.store.fields.StructField()),
                ('samples', memory.store.fields.StructField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='store.run')),
            ],
        ),
    ]
