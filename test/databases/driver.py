"""Drives one real program in the current folder.

driver.py PROGRAM create             makes an empty database
driver.py PROGRAM write PAUSE NOTES  commits without end, PAUSE ms apart, and notes the time of each commit in NOTES
driver.py PROGRAM check              prints how many commits the database holds, and fails unless it holds exactly those
"""
import hashlib
import itertools
import sys
import time

from programs import PROGRAMS


def changes(number, rows):
    """What commit `number` does: it adds rows, overwrites old ones and deletes one, for which the value is None."""
    def value(key):
        return hashlib.shake_128(f'{number} {key}'.encode()).hexdigest(100)

    added = [f'row-{number}-{row}' for row in range(rows)]
    overwritten = [f'slot-{(number * 31 + row * 97) % 997}' for row in range(rows // 4 + 1)]
    return {**{key: value(key) for key in added + overwritten}, f'row-{number // 2}-0': None, 'commits': str(number)}


def state_after(commits, rows):
    state = {}
    for number in range(1, commits + 1):
        state.update(changes(number, rows))
    return {key: value for key, value in state.items() if value is not None}


def write(database, pause, notes):
    with open(notes, 'a', buffering=1) as file:
        for number in itertools.count(1):
            database.commit(number, changes(number, database.rows))
            print(round(time.time() * 1000), file=file)
            time.sleep(float(pause) / 1000)


def check(database):
    rows = database.read()
    found = dict(rows)
    commits = int(found.get('commits', 0))
    expected = state_after(commits, database.rows)
    wrong = [key for key in found.keys() | expected.keys() if found.get(key) != expected.get(key)]
    if wrong or len(rows) != len(found):
        sys.exit(f'after commit {commits}, {len(wrong)} rows are wrong and {len(rows) - len(found)} doubled: {wrong[:3]}')
    print(commits)


name, action, *arguments = sys.argv[1:]
database = PROGRAMS[name](is_new=action == 'create')
try:
    if action != 'create':
        {'write': write, 'check': check}[action](database, *arguments)
finally:
    database.close()
