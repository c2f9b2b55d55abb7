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
        "CREATE TABLE store_search (id bigint PRIMARY KEY, words text NOT NULL)",
        "CREATE INDEX store_search_words ON store_search USING gin (string_to_array(words, ' '))",
        # For a common word the planner would rather scan, not knowing what splitting a row costs.
        # With too little memory its bitmap would be lossy, and it would split the rows all the same.
        "CREATE OR REPLACE FUNCTION store_turns_with(text[]) RETURNS TABLE (id bigint, words text) "
        "LANGUAGE sql STABLE SET enable_seqscan = off SET work_mem = '64MB' AS $$ "
        "SELECT id, CASE WHEN cardinality($1) > 1 THEN words END FROM store_search "
        "WHERE string_to_array(words, ' ') @> $1 $$",
    ],
}


def create_index(apps, schema_editor):
    for statement in TABLES[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("store", "0001_initial")]
    operations = [migrations.RunPython(create_index)]
