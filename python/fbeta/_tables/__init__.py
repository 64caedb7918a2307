"""``count_table``, and its ways to tables: batches in memory, files, and query engines."""
