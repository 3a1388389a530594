#!/bin/sh
# Installs the programs that these tests drive into .cache/databases, from conda-forge.
set -eu
prefix=$(cd "$(dirname "$0")/../.." && pwd)/.cache/databases
[ -e "$prefix/installed" ] && exit
micromamba create -q -y -p "$prefix" -c conda-forge python=3.12 python-duckdb leveldb rocksdb redis-server postgresql 'git>=2.45'
touch "$prefix/installed"
