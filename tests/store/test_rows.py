"""The cache never answers with anything but what the database holds."""

import pytest

from tests.store.jars import JARS, Jar, JarBook, add, stored


@pytest.fixture
def open_book(new_connection, time):
    return lambda **cache: JarBook(new_connection(), time, **cache).open()


def fetches_during(book, command):
    keys, fetch = [], book.database.fetch
    book.database.fetch = lambda table, wanted: (
        keys.extend(wanted * (table is JARS)) or fetch(table, wanted)
    )
    book.run(command)
    del book.database.fetch
    return len(keys)


def fill(numbers):
    def command(book):
        for number in numbers:
            book.jars.put(Jar("top", str(number), number))

    return command


def load(numbers):
    return lambda book: book.jars.load(("top", str(number)) for number in numbers)


def test_a_record_is_fetched_once_until_someone_else_writes(open_book):
    book, other = open_book(), open_book()
    assert [fetches_during(book, add(1)) for _ in range(2)] == [1, 0]
    assert other.run(add(10)) == 12
    assert book.run(add(1)) == 13


def test_a_failed_command_leaves_nothing_in_memory(open_book):
    book = open_book()
    book.run(add(1))
    with pytest.raises(ZeroDivisionError):
        book.run(lambda book: add(100)(book) / 0)
    assert book.run(add(1)) == 2


def test_select_sees_unsaved_changes_and_returns_the_cached_records(open_book):
    def command(book):
        add(5)(book)
        [jar] = book.jars.select("WHERE coins = ?", [5])
        assert jar is book.jars.get(("top", "a"))

    open_book().run(command)


def test_absent_and_unwanted_records_are_not_kept(open_book):
    book = open_book(keep=lambda jar: jar.coins < 3)
    book.run(fill(range(5)))
    assert [fetches_during(book, load(range(6))) for _ in range(2)] == [3, 3]


def test_the_oldest_records_go_at_the_limit_and_are_still_stored(open_book):
    book = open_book(limit=16)
    book.run(fill(range(40)))
    assert fetches_during(book, load(range(30, 40))) == 0
    assert fetches_during(book, load(range(24))) == 24
    assert stored(book.database) == {str(number): number for number in range(40)}


def test_records_that_have_gone_stale_are_swept_long_before_the_limit(open_book):
    least = 0
    book = open_book(keep=lambda jar: jar.coins >= least)
    book.run(fill(range(1000)))
    least = 1000
    book.run(fill(range(1000, 1100)))
    assert fetches_during(book, load(range(1100))) == 1000
