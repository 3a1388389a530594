"""Each program as a table of keys and values, kept at the path `db`.

Their thresholds are low, so that a short run meets checkpoints, compactions and rewrites.
"""
import ctypes
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from functools import partial

SOCKETS = os.environ['HOME']
CREATE = 'create table t(k text primary key, v text);'


def transaction(changes):
    keys = ', '.join(f"'{key}'" for key in changes)
    rows = ', '.join(f"('{key}', '{value}')" for key, value in changes.items() if value)
    return f'begin; delete from t where k in ({keys}); insert into t values {rows}; commit;'


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def serve(command, is_ready):
    server = subprocess.Popen(command, stdout=sys.stderr)
    while not is_ready():
        if server.poll() is not None:
            sys.exit('the server did not start')
        time.sleep(0.05)
    return server


class SQLite:
    rows = 50

    def __init__(self, mode, is_new):
        self.connection = sqlite3.connect('db', timeout=0, isolation_level=None)
        self.close = self.connection.close
        if is_new:
            self.connection.executescript(f'pragma journal_mode={mode}; {CREATE}')

    def commit(self, number, changes):
        self.connection.executescript(transaction(changes))

    def read(self):
        assert self.connection.execute('pragma integrity_check').fetchall() == [('ok',)]
        return self.connection.execute('select * from t').fetchall()


class DuckDB:
    rows = 100

    def __init__(self, is_new):
        import duckdb
        self.connection = duckdb.connect('db', config={'checkpoint_threshold': '1MB', 'threads': 1})
        self.close = self.connection.close
        if is_new:
            self.connection.execute('create table t(k text, v text)')

    def commit(self, number, changes):
        self.connection.execute(transaction(changes))

    def read(self):
        return self.connection.execute('select * from t').fetchall()


class LevelDB:
    """RocksDB too, whose C interface is the same under another prefix."""
    rows = 50

    def __init__(self, name, is_new):
        self.name = name
        self.library = ctypes.CDLL(f"{sys.prefix}/lib/lib{name}.{'dylib' if sys.platform == 'darwin' else 'so'}")
        options = self.call('options_create')
        self.call('options_set_create_if_missing', options, int(is_new))
        self.call('options_set_paranoid_checks', options, 1)
        self.call('options_set_write_buffer_size', options, 256 * 1024)
        self.handle = self.checked('open', options, b'db')
        self.write_options = self.call('writeoptions_create')

    def call(self, function, *arguments, returns=ctypes.c_void_p):
        native = getattr(self.library, f'{self.name}_{function}')
        native.restype = returns
        return native(*[ctypes.c_size_t(item) if isinstance(item, int) else item for item in arguments])

    def checked(self, function, *arguments):
        error = ctypes.c_char_p()
        result = self.call(function, *arguments, ctypes.byref(error))
        assert not error.value, error.value
        return result

    def commit(self, number, changes):
        batch = self.call('writebatch_create')
        for key, value in changes.items():
            if value:
                self.call('writebatch_put', batch, key.encode(), len(key), value.encode(), len(value))
            else:
                self.call('writebatch_delete', batch, key.encode(), len(key))
        self.checked('write', self.handle, self.write_options, batch)
        self.call('writebatch_destroy', batch)

    def read(self):
        def text(part):
            length = ctypes.c_size_t()
            start = self.call(f'iter_{part}', cursor, ctypes.byref(length))
            return ctypes.string_at(start, length.value).decode()

        rows = []
        cursor = self.call('create_iterator', self.handle, self.call('readoptions_create'))
        self.call('iter_seek_to_first', cursor)
        while self.call('iter_valid', cursor, returns=ctypes.c_bool):
            rows.append((text('key'), text('value')))
            self.call('iter_next', cursor)
        self.checked('iter_get_error', cursor)
        self.call('iter_destroy', cursor)
        return rows

    def close(self):
        self.call('close', self.handle)


class Redis:
    rows = 50

    def __init__(self, is_new):
        if is_new:
            os.mkdir('db')
        address = f'{SOCKETS}/redis'
        settings = '--dir db --port 0 --appendonly yes --auto-aof-rewrite-min-size 512kb --set-proc-title no'
        self.cli = ['redis-cli', '-s', address]
        self.server = serve(['redis-server', *settings.split(), '--unixsocket', address, '--loglevel', 'warning'],
                            lambda: subprocess.run([*self.cli, 'ping'], capture_output=True).stdout == b'PONG\n')
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
        self.stream = connection.makefile('rw')

    def commit(self, number, changes):
        commands = [f'hset t {key} {value}' if value else f'hdel t {key}' for key, value in changes.items()]
        print('multi', *commands, 'exec', 'ping', sep='\n', file=self.stream, flush=True)
        while (line := self.stream.readline()) != '+PONG\n':
            assert line[0] != '-', line

    def read(self):
        words = run(*self.cli, 'hgetall', 't').split()
        return list(zip(words[::2], words[1::2]))

    def close(self):
        self.server.terminate()
        self.server.wait()


class Postgres:
    rows = 50

    def __init__(self, is_new):
        # It refuses to run as root. In a namespace it is somebody else, and its shared memory ends with it.
        user = ['unshare', '--user', '--map-user=65534', '--ipc'] if os.getuid() == 0 else []
        if is_new:
            run(*user, 'initdb', '--username=cr', '--auth=trust', '--no-sync', '--data-checksums', 'db')
        settings = ['--listen_addresses=', '--dynamic_shared_memory_type=sysv', '--log_min_messages=fatal']
        address = ['-h', SOCKETS, '-U', 'cr', '-d', 'postgres']
        self.psql = ['psql', *address, '-qAt', '-F', ' ', '-v', 'ON_ERROR_STOP=1']
        self.server = serve([*user, 'postgres', '-D', 'db', '-k', SOCKETS, *settings],
                            lambda: subprocess.run(['pg_isready', '-q', *address]).returncode == 0)
        self.client = subprocess.Popen(self.psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        if is_new:
            self.execute(CREATE)

    def execute(self, statements):
        print(statements, 'select 1;', file=self.client.stdin, flush=True)
        assert self.client.stdout.readline() == '1\n'

    def commit(self, number, changes):
        self.execute(transaction(changes) + ('checkpoint;' if number % 200 == 0 else ''))

    def read(self):
        in_table = run(*self.psql, '-c', 'select * from t').splitlines()
        by_index = run(*self.psql, '-c', 'set enable_seqscan = off; select * from t order by k').splitlines()
        assert sorted(in_table) == sorted(by_index), 'the index does not match the table'
        return [line.split() for line in in_table]

    def close(self):
        self.client.communicate()
        self.server.send_signal(signal.SIGINT)
        self.server.wait()


class Git:
    """Each key is a file. Each commit also gets a tag."""
    rows = 2

    def __init__(self, ref_format, is_new):
        if is_new:
            run('git', 'init', '-q', '--template=', f'--ref-format={ref_format}', 'db')
            self.git('commit', '-qm', '0', '--allow-empty')

    def git(self, *arguments):
        settings = ['user.name=t', 'user.email=t@example.invalid', 'maintenance.auto=false']
        return run('git', '-C', 'db', *[word for setting in settings for word in ('-c', setting)], *arguments)

    def commit(self, number, changes):
        for key, value in changes.items():
            with open(f'db/{key}', 'w') as file:
                file.write(value or '')
            if not value:
                os.remove(f'db/{key}')
        self.git('add', '-A')
        self.git('commit', '-qm', str(number))
        self.git('tag', f'v{number}')
        if number % 20 == 0:
            self.git('gc', '-q')

    def read(self):
        self.git('fsck', '--no-dangling')
        commits = int(self.git('rev-list', '--count', 'HEAD')) - 1
        assert set(self.git('tag').split()) >= {f'v{number}' for number in range(1, commits)}, 'tags are missing'
        lines = self.git('grep', '-e', '', 'HEAD').splitlines() if commits else []
        # No lock may be left to stop the next commit.
        self.git('commit', '-qm', 'next', '--allow-empty')
        return [line.split(':')[1:] for line in lines]

    def close(self):
        pass


PROGRAMS = {
    'sqlite-journal': partial(SQLite, 'delete'),
    'sqlite-wal': partial(SQLite, 'wal'),
    'duckdb': DuckDB,
    'leveldb': partial(LevelDB, 'leveldb'),
    'rocksdb': partial(LevelDB, 'rocksdb'),
    'redis': Redis,
    'postgres': Postgres,
    'git-files': partial(Git, 'files'),
    'git-reftable': partial(Git, 'reftable'),
}
