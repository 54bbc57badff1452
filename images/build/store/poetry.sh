#!/bin/sh
# Poetry's part of store.sh.

environment=

install() {
  set -- --no-root --no-directory --all-extras --no-interaction --no-ansi
  if poetry install --help | grep -q -e --all-groups; then set -- "$@" --all-groups; fi
  POETRY_KEYRING_ENABLED=false poetry install "$@"
}
fetch() {
  if [ "$MSB_SCRIPTS" = false ]; then
    poetry config installer.only-binary :all: || { echo "This Poetry cannot be kept from building packages: take version 2, or set scripts = true." >&2 && return 1; }
  fi
  install && return
  [ "$MSB_SCRIPTS" = true ] || echo "If a package has no wheel, set scripts = true, and put what its build needs in packages." >&2
  echo "If the index needs a login, set pypi." >&2
  return 1
}
# The agent may write here, so Python compiles these files again as it needs them.
steady() {
  # Asking Poetry once more would run that Python.
  environment=$(kept)
  find "$environment" -name __pycache__ -prune -exec rm -rf {} +
  find "$environment" -path '*.dist-info/RECORD' -exec env LC_ALL=C sort -o {} {} \;
}
check() { install; }
kept() { if [ -n "$environment" ]; then echo "$environment"; else poetry env info --path; fi; }
