#!/usr/bin/env bash
# get-wine.sh DIR: unpacks Wine 10 into DIR, and installs nothing on the system.
# Debian 12's Wine 8 cannot start Node 24, so this takes Debian 13's, with its own libc, from the mirror that apt uses.
set -euo pipefail
root=$(realpath -m "$1")
lib=$root/usr/lib/x86_64-linux-gnu
[ ! -e "$root/installed" ] || exit 0
rm -rf "$root/apt" "$root/usr"
mkdir -p "$root/apt/lists/partial"
cd "$root/apt"

# shellcheck disable=SC2016
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | awk '!/security/ && !seen++')
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
: >status
apt=(apt-get -qq -o Dir::Etc::sourcelist="$PWD/sources.list" -o Dir::Etc::sourceparts=- -o Dir::Cache="$PWD"
  -o Dir::State::lists="$PWD/lists" -o Dir::State::status="$PWD/status" -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" download wine64 libwine libc6 libgcc-s1 libstdc++6 libunwind8 liblzma5 libz-mingw-w64 patchelf
for deb in *.deb; do dpkg -x "$deb" "$root"; done
cd "$root"
rm -r apt

loader=$lib/ld-linux-x86-64.so.2
for program in wine64 wineserver64; do
  "$loader" --library-path "$lib" usr/bin/patchelf --set-interpreter "$loader" --force-rpath --set-rpath "$lib" "usr/lib/wine/$program"
done
ln -sf wineserver64 usr/lib/wine/wineserver
# The server looks for its code pages here.
ln -sfn . usr/share/wine/wine
# Wine loads zlib only with this mark in its header.
zlib=usr/x86_64-w64-mingw32/lib/zlib1.dll
{ head -c 64 $zlib; printf 'Wine builtin DLL'; head -c 16 /dev/zero; tail -c +97 $zlib; } >"$lib/wine/x86_64-windows/zlib1.dll"
touch installed
