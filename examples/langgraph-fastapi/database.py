import sqlite3
from contextlib import closing
from pathlib import Path


def query(sql, *values):
    with closing(sqlite3.connect(Path(__file__).with_name("shop.db"))) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, status TEXT)")
        return connection.execute(sql, values).fetchall()
