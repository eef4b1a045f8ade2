// A workload for sqlite: fills a table with two indexes in memory, and then joins, groups and sorts it.
#include "sqlite3.h"
#include <stdio.h>

static const char *const statements =
    "CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, name TEXT);"
    "CREATE INDEX by_kind ON item(kind);"
    "CREATE INDEX by_name ON item(name);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000)"
    "  INSERT INTO item SELECT i, i * 7919 % 1000, printf('item %d', i * 104729 % 60013) FROM n;"
    "SELECT count(*) FROM item a JOIN item b ON a.kind = b.id WHERE a.name LIKE '%7%3%';"
    "SELECT kind, max(name) FROM item GROUP BY kind ORDER BY 2 LIMIT 3;"
    "SELECT sum(length(name)) FROM (SELECT name FROM item ORDER BY upper(name) DESC LIMIT 50000);";

static int print(void *unused, int columns, char **values, char **names) {
  (void)unused, (void)columns, (void)names;
  return puts(values[0]) < 0;
}

int main(void) {
  sqlite3 *database;
  return sqlite3_open(":memory:", &database) || sqlite3_exec(database, statements, print, 0, 0);
}
