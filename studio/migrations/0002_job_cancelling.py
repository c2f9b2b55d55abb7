from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("studio", "0001_initial")]
    operations = [migrations.AddField("job", "cancelling", models.BooleanField(default=False))]
