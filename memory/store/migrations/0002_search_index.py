from django.db import migrations

TABLES = {
    "sqlite": [
        "CREATE VIRTUAL TABLE store_search USING fts5"
        "(words, content='', columnsize=0, tokenize='ascii')",
        # An import writes many small pieces. Merging 16 at a time, not 4, rewrites each half as
        # often, and a merge that must finish in one transaction stays out of reach.
        "INSERT INTO store_search (store_search, rank) VALUES ('automerge', 16)",
        "INSERT INTO store_search (store_search, rank) VALUES ('crisismerge', 64)",
    ],
    "postgresql": [
        "CREATE TABLE store_search (id bigint PRIMARY KEY, words text NOT NULL, "
        "hashes integer[] NOT NULL, new_hashes integer[] NOT NULL)",
        # Hashes do not compress, and words are read too often to be unpacked each time.
        "ALTER TABLE store_search ALTER words SET STORAGE EXTERNAL, "
        "ALTER hashes SET STORAGE EXTERNAL, ALTER new_hashes SET STORAGE EXTERNAL",
        "CREATE INDEX store_search_hashes ON store_search USING gin (hashes)",
        "CREATE INDEX store_search_new_hashes ON store_search USING gin (new_hashes)",
    ],
}


def create_index(apps, schema_editor):
    for statement in TABLES[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("store", "0001_initial")]
    operations = [migrations.RunPython(create_index)]
