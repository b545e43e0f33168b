# shellcheck shell=bash
# ensure_venv REQUIREMENTS...: creates .venv in a clone, and installs each requirements file that has changed.

ensure_venv() {
    local file installed_copy
    if [[ ! -x .venv/bin/pip ]]; then
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
            echo "shelfsync needs python3 to be 3.11 or newer." >&2
            exit 2
        }
        python3 -m venv .venv
    fi
    for file in "$@"; do
        installed_copy=.venv/installed-${file//\//-}
        if ! cmp -s "$file" "$installed_copy"; then
            echo "Installing $file into .venv ..." >&2
            .venv/bin/python -m pip install --quiet --disable-pip-version-check -r "$file"
            cp "$file" "$installed_copy"
        fi
    done
}
