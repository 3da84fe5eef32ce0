#!/bin/sh
# Unpack Debian or Ubuntu packages into a directory without root privileges: get-debs.sh DIRECTORY PACKAGE...
set -eu
mkdir -p "$1"
output_directory=$(cd "$1" && pwd)
shift
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"
# Use private package lists: a new system has none, and only root may update the system's.
mkdir -p lists/partial cache/archives/partial
# Under root, apt would download as the user _apt, who cannot write here. For other users the option has no effect.
apt="apt-get -qq -o Dir::State::Lists=$temp_directory/lists -o Dir::Cache=$temp_directory/cache"
apt="$apt -o APT::Sandbox::User=root"
$apt update 2>update.log || cat update.log >&2
$apt download "$@"
for package in *.deb; do
    dpkg -x "$package" "$output_directory"
done
