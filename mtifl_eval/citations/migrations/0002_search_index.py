"""The index on SearchKey.words: FTS5 on SQLite, GIN on PostgreSQL.

SQLite drops a table's triggers when Django rebuilds it, so a migration that alters SearchKey
must make them again.
"""

from django.db import migrations

_ADD = "INSERT INTO citations_search (rowid, words) VALUES (new.pmid, new.words);"
_DROP = (
    "INSERT INTO citations_search (citations_search, rowid, words)"
    " VALUES ('delete', old.pmid, old.words);"
)

STATEMENTS = {
    "sqlite": [
        "CREATE VIRTUAL TABLE citations_search USING fts5"
        "(words, content='', detail=none, columnsize=0, tokenize=ascii)",
        f"CREATE TRIGGER searchkey_insert AFTER INSERT ON citations_searchkey BEGIN {_ADD} END",
        f"CREATE TRIGGER searchkey_delete AFTER DELETE ON citations_searchkey BEGIN {_DROP} END",
        "CREATE TRIGGER searchkey_update AFTER UPDATE ON citations_searchkey"
        f" BEGIN {_DROP} {_ADD} END",
    ],
    "postgresql": [
        "CREATE INDEX citations_search ON citations_searchkey"
        """ USING gin ((string_to_array(words, ' ') COLLATE "C"))"""
        " WITH (gin_pending_list_limit = 32768)",
    ],
}


def create_index(apps, schema_editor):
    for statement in STATEMENTS[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("citations", "0001_initial")]
    operations = [migrations.RunPython(create_index)]
