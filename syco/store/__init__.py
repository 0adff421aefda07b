"""PostgreSQL: the server, its schema and views, and the statements that read and write it."""
