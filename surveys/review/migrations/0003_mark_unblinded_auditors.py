"""Release 0.1.0 showed an auditor each PMID on submission, and had no explicit unblinding."""

from django.db import migrations
from django.db.models import Exists, OuterRef, Q


def mark_unblinded_auditors(apps, schema_editor):
    Review, Assignment, Disclosure = (
        apps.get_model("review", name) for name in ("Review", "Assignment", "Disclosure")
    )
    for review in Review.objects.exclude(kind="analysis"):
        assignments = Assignment.objects.filter(review=review)
        submitted = assignments.exclude(submitted_at=None)
        finished_items = submitted.filter(item=OuterRef("pk"))
        has_unfinished_items = review.items.filter(~Exists(finished_items)).exists()
        for user_id in set(assignments.values_list("reviewer", flat=True)):
            own = assignments.filter(reviewer=user_id)
            is_pending = Q(submitted_at=None, withdrawn=False)
            has_work = has_unfinished_items if review.shared else own.filter(is_pending).exists()
            if not review.standing and (review.closed_at or not has_work):
                review.seen_by.add(user_id)
                own.update(unblinded=True)
                continue
            shown = own.exclude(is_pending) if review.standing else own.exclude(submitted_at=None)
            pmids = shown.values_list("item__citation", flat=True)
            rows = [Disclosure(user_id=user_id, pmid=pmid) for pmid in pmids]
            Disclosure.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)
            shown.update(unblinded=True)
        changed = assignments.filter(changed_after_submitting=True)
        if count := changed.values("item").distinct().count():
            review.notes = [
                f"On {count:,} of the citations an answer was changed after the PMID had been "
                "shown, so it may not be blind. The export marks changed answers."
            ]
            review.save(update_fields=["notes"])


class Migration(migrations.Migration):
    dependencies = [("review", "0002_unblinding_and_stamps")]

    operations = [migrations.RunPython(mark_unblinded_auditors, migrations.RunPython.noop)]
