#!/usr/bin/env bash
# Builds the wheel, installs it away from the checkout, and uses it as a new user would.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
scratch=$(mktemp -d)
trap 'rm -rf -- "$scratch"' EXIT
source="$scratch/source" venv="$scratch/a venv" home="$scratch/a shop"

mkdir "$source" "$home"
git ls-files -z | tar --null -cT - | tar -xC "$source"
python3 -m venv "$venv"
pip=("$venv/bin/python" -m pip --quiet --disable-pip-version-check)
"${pip[@]}" wheel --no-deps --wheel-dir "$scratch" "$source"
"${pip[@]}" install --no-compile "$scratch"/shelfsync-*.whl

installed=$(echo "$venv"/lib/python*/site-packages/shelfsync)
diff <(git ls-files scripts pipelines | sed 's#^scripts/shelfsync/##' | sort) \
    <(cd "$installed" && find . -type f -printf '%P\n' | sort)

cd "$home"
version=$("$venv/bin/shelfsync" --version)
test -f "$scratch/shelfsync-${version#shelfsync }-py3-none-any.whl"
"$venv/bin/shelfsync" demo >/dev/null
"$venv/bin/shelfsync" init --feed "$installed/sandbox/demo_feed.csv" </dev/null >/dev/null
"$venv/bin/shelfsync" crontab | grep -F "$installed/pipelines/stock.sh" >/dev/null
echo "The wheel holds every file, and runs the demo."
