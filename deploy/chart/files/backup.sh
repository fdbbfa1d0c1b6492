#!/bin/sh
# Adds a backup to the current folder and, only once it is whole, drops all but the newest $KEEP.
set -eu

# Clears what a killed run left behind.
rm -rf partial
mkdir partial
name="calibrant-$(date -u +%Y%m%dT%H%M%SZ).ndjson"
calibrant backup "partial/$name"

# A store that was lost comes back empty, and copies of that must not push out the good ones.
if ! grep -q '"sha256"' "partial/$name"; then
  echo "The store has no models, so no copy was added or dropped."
  exit 0
fi

mv "partial/$name" "$name"
sync
printf '%s\n' calibrant-*Z.ndjson | grep -vxF "$name" | sort -r | tail -n "+$KEEP" | xargs rm -fv
