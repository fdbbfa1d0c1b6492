#!/bin/sh
# Adds a backup to the current folder and, only once it is whole, drops all but the newest $KEEP.
set -eu

# Clears what a killed run left behind.
rm -rf partial
mkdir partial
name="calibrant-$(date -u +%Y%m%dT%H%M%SZ).ndjson"
if ! calibrant backup "partial/$name"; then
  # One unreadable model fails the run, but the others still get a copy.
  if [ -f "partial/$name" ]; then mv "partial/$name" incomplete.ndjson; fi
  exit 1
fi

# A store that was lost comes back empty, and copies of that must not push out the good ones.
# A backup has a line for each model, and a closing one.
if [ "$(wc -l <"partial/$name")" -le 1 ]; then
  echo "The store has no models, so no copy was added or dropped."
  exit 0
fi

mv "partial/$name" "$name"
sync
printf '%s\n' calibrant-*Z.ndjson | grep -vxF "$name" | sort -r | tail -n "+$KEEP" | xargs rm -fv
