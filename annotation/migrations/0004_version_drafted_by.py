from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotation", "0003_label_drafted_by")]

    operations = [
        migrations.AddField(
            model_name="labelversion",
            name="drafted_by",
            field=models.TextField(db_default="", default=""),
        ),
    ]
