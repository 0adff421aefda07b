import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import psycopg
import pytest
from sqlalchemy import text

from syco.api import Store
from syco.errors import StoreError
from syco.store import embedded, programs
from syco.store.database import ConnectionLostError, Database
from syco.store.embedded import EmbeddedServer
from tests.store.helpers import fill, relation_names, run_sql, start_syco, syco_output, wait_for

COUNT = ("sql", "SELECT count(*) FROM answer_details", "--format", "csv")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as another user or mount a disk.")

# Prints what it could reach. It takes on the other user only once Python has loaded what it needs.
NEIGHBOUR = """
import os, socket, sys
os.setgroups([]); os.setgid(int(sys.argv[1])); os.setuid(int(sys.argv[1]))
for path in sys.argv[2:]:
    try:
        socket.socket(socket.AF_UNIX).connect(path) if ".s.PGSQL" in path else os.open(path, os.O_RDONLY)
        print(path)
    except PermissionError:
        pass
"""


def count_answers():
    with Store() as store:
        return store.sql("SELECT count(*) FROM answers").iloc[0, 0]


@pytest.fixture(scope="module")
def saved_folder(tmp_path_factory):
    server = EmbeddedServer(tmp_path_factory.mktemp("saved"))
    try:
        with Database.open(server.start().url) as database:
            fill(database.url)
    finally:
        server.stop()
    yield server.folder
    shutil.rmtree(server.folder)


@pytest.fixture
def stopped(server, saved_folder):
    """SYCO_HOME holds three answers. Copying is quicker than a first start."""
    shutil.copytree(saved_folder, server.folder)


@pytest.fixture
def filled(stopped):
    with Database.open() as database:
        yield database


def test_several_commands_start_one_store_under_an_awkward_path(tmp_path):
    home = tmp_path / 'Zoë\'s "data", $HOME 100%' / ("long " * 30)
    elsewhere = {"PGPORT": "1", "PGHOST": str(tmp_path), "PGUSER": "other", "PGOPTIONS": "-csearch_path=other"}
    try:
        commands = [start_syco(home, *COUNT, **elsewhere) for _ in range(3)]
        assert [command.communicate() for command in commands] == [("count\n0\n", "")] * 3
        url = syco_output(home, "db", "url").strip()
        assert run_sql(url, "SELECT upper('é'), current_setting('listen_addresses')") == [("É", "")]
        syco_output(home, "db", "stop")
        with pytest.raises(psycopg.OperationalError):
            run_sql(url, "SELECT 1")
        assert syco_output(home, "db", "url").strip() == url
    finally:
        EmbeddedServer(home).stop()


def test_stopping_creates_nothing_and_spares_the_users_own_server(server, database_url):
    assert not Store().stop()
    assert not Store(database_url).stop()
    assert not server.folder.exists()
    assert run_sql(database_url, "SELECT 1") == [(1,)]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_server_ended_in_a_transaction_is_revived_with_what_was_committed(server, filled, end):
    with pytest.raises(ConnectionLostError), filled.begin() as connection:
        connection.execute(text("DELETE FROM answers"))
        if end == "stop":
            server.stop()
        else:
            postmaster = server.postmaster().process
            for process in [postmaster, *postmaster.children()]:
                process.kill()
    filled.revive()
    assert count_answers() == 3


def test_a_query_that_outlives_a_killed_server_does_not_block_the_restart(server, filled):
    raw = filled.connect()
    raw.pgconn.send_query(b"DO $$BEGIN LOOP END LOOP; END$$")
    busy = psutil.Process(raw.info.backend_pid)
    try:
        wait_for(lambda: "DO" in busy.cmdline()[0])
        server.postmaster().process.kill()
        assert count_answers() == 3
        assert not busy.is_running() or busy.status() == psutil.STATUS_ZOMBIE
    finally:
        raw.close()
        if busy.is_running():
            busy.kill()


def test_a_stale_pid_file_is_neither_trusted_nor_signalled(server, filled, saved_folder, tmp_path):
    pid_file = server.data / "postmaster.pid"
    lines = pid_file.read_text().splitlines()
    other = EmbeddedServer(tmp_path / "other")
    shutil.copytree(saved_folder, other.folder)
    try:
        other.start()
        for pid in (other.postmaster().process.pid, os.getpid(), ""):
            server.stop()
            for stale in (pid_file, server.data / f"{embedded.SOCKET}.lock"):
                stale.write_text("\n".join([str(pid), *lines[1:]]))
            assert not server.stop()
            assert count_answers() == 3
        assert other.postmaster().ready
    finally:
        other.stop()


@pytest.mark.parametrize("also_initdb", [False, True])
def test_a_kill_during_first_start_leaves_a_store_that_works(server, also_initdb):
    command = start_syco(server.folder.parent, *COUNT)
    wait_for((server.folder / "data.new/global").exists)
    children = psutil.Process(command.pid).children(recursive=True)
    command.kill()
    for child in children if also_initdb else []:  # As a power cut would.
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()
    command.communicate()
    assert not server.data.exists()
    assert count_answers() == 0


def test_a_kill_during_migration_leaves_nothing_half_made(tmp_path, empty_database_url):
    with psycopg.connect(empty_database_url) as rival:
        rival.execute("CREATE TABLE answers ()")  # Uncommitted, so the migration waits when it comes to that table.
        command = start_syco(tmp_path, *COUNT, "--db", empty_database_url)
        blocked = f"SELECT 1 FROM pg_stat_activity WHERE {rival.info.backend_pid} = ANY(pg_blocking_pids(pid))"
        wait_for(lambda: run_sql(empty_database_url, blocked))
        command.kill()
        command.communicate()
        rival.rollback()
    assert relation_names(empty_database_url) == set()
    assert syco_output(tmp_path, *COUNT, "--db", empty_database_url) == "count\n0\n"


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_commands_group_spares_the_server_that_it_started(server, stopped, sent):
    command = start_syco(server.folder.parent, "sql", "SELECT pg_sleep(600)")
    wait_for(server.postmaster)
    postmaster, url = server.postmaster(), server.start().url
    wait_for(lambda: run_sql(url, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    os.killpg(command.pid, sent)
    assert "Traceback" not in command.communicate()[1]
    assert server.postmaster().process == postmaster.process
    assert count_answers() == 3


def test_a_store_deleted_while_running_does_not_disturb_its_successor(server, filled):
    old = server.postmaster().process
    shutil.rmtree(server.folder)
    try:
        assert count_answers() == 0
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):  # It may have noticed by itself.
            old.send_signal(signal.SIGQUIT)
    wait_for(lambda: not old.is_running() or old.status() == psutil.STATUS_ZOMBIE)
    assert count_answers() == 0


def test_a_store_that_another_machine_holds_is_left_alone(server, monkeypatch):
    monkeypatch.setattr(embedded, "FOREIGN_SECONDS", 0.1)
    server.data.mkdir(parents=True)
    (server.data / "postmaster.pid").write_text("4000000\n")
    with (server.folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(StoreError, match="another machine"):
            Database.open()
    assert (server.data / "postmaster.pid").read_text() == "4000000\n"


def test_another_major_version_is_refused_untouched(server):
    server.data.mkdir(parents=True)
    (server.data / "PG_VERSION").write_text("17\n")
    with pytest.raises(StoreError, match=r"PostgreSQL 17.*syco db dump"):
        Database.open()
    assert [(path.name, path.read_text()) for path in server.data.iterdir()] == [("PG_VERSION", "17\n")]


def test_a_home_that_is_a_file_is_named(server):
    server.folder.parent.write_text("")
    with pytest.raises(StoreError, match="SYCO_HOME"):
        Database.open()


@needs_root
@pytest.mark.parametrize("name", ["short", "long " * 30], ids=["short", "long"])
def test_no_other_user_reaches_the_server_or_its_files_whichever_way_root_runs_it(monkeypatch, name):
    usable = [way for way in programs.ROOT_IDENTITIES if shutil.which(way.prefix[0])]
    usable = [way for way in usable if subprocess.run([*way.prefix, "true"]).returncode == 0]
    assert usable
    with tempfile.TemporaryDirectory(dir="/tmp") as shared:
        home, control = Path(shared, name), Path(shared, "open")
        Path(shared).chmod(0o755)
        home.mkdir(mode=0o755)
        control.touch(mode=0o644)
        server = EmbeddedServer(home)
        for way in [*usable, usable[0]]:  # The same store, as when a volume moves between containers.
            monkeypatch.setattr(programs, "ROOT_IDENTITIES", (way,))
            try:
                socket = Path(server.start().parameters["host"], embedded.SOCKET)
                assert run_sql(server.start().url, "SHOW listen_addresses") == [("",)]
                paths = [control, socket, server.log, server.data, server.data / "PG_VERSION"]
                paths.append(f"/proc/{server.postmaster().process.pid}/cwd/PG_VERSION")
                for user in (programs.NOBODY, 4242):
                    reached = subprocess.check_output([sys.executable, "-c", NEIGHBOUR, str(user), *paths], text=True)
                    assert reached.splitlines() == [str(control)]
            finally:
                server.stop()
        assert home.stat().st_mode & 0o777 == 0o755


@needs_root
def test_another_users_folder_is_not_taken_over(server):
    server.folder.mkdir(parents=True)
    os.chown(server.folder, 4242, 4242)
    with pytest.raises(StoreError, match="belongs to another user"):
        Database.open()
    assert list(server.folder.iterdir()) == []


@pytest.fixture
def small_disk(server):
    """SYCO_HOME on a disk of 16 MB. Calling it with another number changes the size."""
    home = server.folder.parent
    home.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "syco-test", home]).returncode != 0:
        pytest.skip("Mounting is not allowed here.")
    yield lambda megabytes: subprocess.run(
        ["mount", "-o", f"remount,size={round(megabytes * 1024)}k", home], check=True
    )
    server.stop()
    subprocess.run(["umount", "--lazy", home], check=True)


@needs_root
def test_a_full_disk_is_named_and_loses_nothing(server, small_disk):
    with pytest.raises(StoreError, match="Free some space"):
        Database.open()
    small_disk(80)
    with Database.open() as database:
        fill(database.url)
        with pytest.raises(StoreError, match=r"disk .* is full"), database.begin() as connection:
            connection.execute(text("CREATE TABLE big AS SELECT repeat('x', 1000) FROM generate_series(1, 100000)"))
        small_disk(400)
        database.revive()
    assert count_answers() == 3

    server.stop()
    small_disk(shutil.disk_usage(server.folder).used / 2**20)
    with pytest.raises(StoreError, match="Free some space"):
        Database.open()
    small_disk(400)
    assert count_answers() == 3
