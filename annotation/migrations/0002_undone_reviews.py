from django.db import migrations, models
from django.db.models import Exists, F, OuterRef


def uncount_undone_reviews(apps, schema_editor):
    Claim, Item, Label = (apps.get_model("annotation", name) for name in ("Claim", "Item", "Label"))
    submitted = Claim.objects.filter(state="submitted")
    submitted.update(first_submitted_at=F("until"))
    own = Label.objects.filter(
        author=OuterRef("user"), run=OuterRef("item__run"), final=False, body__isnull=False
    )
    verdicts = own.filter(kind__in=("pivot", "no_pivot"))
    ratings = own.filter(kind="rating", event=OuterRef("item__event"))
    undone = [
        *submitted.filter(~Exists(verdicts), item__event__isnull=True),
        *submitted.filter(~Exists(ratings), item__event__isnull=False),
    ]
    for claim in undone:
        Claim.objects.filter(pk=claim.pk).update(state="held")
        Item.objects.filter(pk=claim.item_id).update(reviews=F("reviews") - 1)


class Migration(migrations.Migration):
    dependencies = [("annotation", "0001_initial")]
    operations = [
        migrations.AddField("claim", "first_submitted_at", models.DateTimeField(null=True)),
        migrations.RunPython(uncount_undone_reviews),
    ]
