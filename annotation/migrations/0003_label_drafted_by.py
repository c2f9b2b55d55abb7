from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('annotation', '0002_undone_reviews'),
    ]

    operations = [
        migrations.AddField(
            model_name='label',
            name='drafted_by',
            field=models.TextField(db_default='', default=''),
        ),
    ]
