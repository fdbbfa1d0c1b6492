#!/bin/sh
# Restores $FILE from the current folder, or the newest copy. FORCE=true overwrites newer labels.
set -eu

ls -l
file="${FILE:-$(printf '%s\n' calibrant-*Z.ndjson | sort | tail -n 1)}"
if [ ! -f "$file" ]; then
  echo "There is no copy named $file." >&2
  exit 1
fi

echo "Restoring $file"
case "${FORCE:-false}" in
  true) exec calibrant restore --force "$file" ;;
  false) exec calibrant restore "$file" ;;
  *) echo "FORCE must be true or false." >&2; exit 2 ;;
esac
