from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('studio', '0007_request_files'),
    ]

    operations = [
        migrations.AddField(
            model_name='dataset',
            name='other_projects',
            field=models.JSONField(default=list),
        ),
    ]
