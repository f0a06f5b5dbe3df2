"""Shortens indexing methods over the limit, which release 0.1.0 did not have.

Each term set keeps its whole method in a label.
"""

from hashlib import sha256

from django.db import migrations

LABEL_NAME = "Full method"


def shorten_method(method):
    if len(method) <= 255:
        return method
    return f"{method[:60]}… {sha256(method.encode()).hexdigest()[:8]}"


def shorten_long_methods(apps, schema_editor):
    has_long_method = False
    for file in apps.get_model("citations", "BatchFile").objects.all():
        methods = {shorten_method(method): count for method, count in file.methods.items()}
        if methods != file.methods:
            has_long_method = True
            file.methods = methods
            file.save(update_fields=["methods"])
    # The files' counts list every method, which saves a scan of the term sets on most sites.
    if has_long_method:
        label_long_methods(apps)
        for label in ("citations.TermSet", "checks.Result", "checks.Tally"):
            model = apps.get_model(label)
            for pk, method in list_long_methods(model, "pk"):
                model.objects.filter(pk=pk).update(method=shorten_method(method))


def list_long_methods(model, *fields):
    rows = model.objects.values_list(*fields, "method").iterator()
    return [row for row in rows if shorten_method(row[-1]) != row[-1]]


def label_long_methods(apps):
    entries, labels = (apps.get_model("citations", name).objects for name in ("Entry", "Label"))
    term_sets = list_long_methods(apps.get_model("citations", "TermSet"), "pk", "citation")
    for term_set_id, pmid, method in term_sets:
        file_ids = entries.filter(pmid=pmid, term_set=term_set_id).values_list("file", flat=True)
        fields = {"citation_id": pmid, "term_set_id": term_set_id, "name": LABEL_NAME}
        for file_id in set(file_ids):
            labels.create(file_id=file_id, value=method, **fields)


class Migration(migrations.Migration):
    dependencies = [("citations", "0002_search_index"), ("checks", "0001_initial")]
    operations = [migrations.RunPython(shorten_long_methods, migrations.RunPython.noop)]
