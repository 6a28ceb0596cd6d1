#!/bin/sh
# Adds to .env the secrets that it lacks, and changes none that it has.
set -eu
umask 077
touch .env
chmod 600 .env
for name in POSTGRES_PASSWORD REDIS_PASSWORD KENPIN_ADMIN_KEY; do
  if ! grep -q "^$name=." .env; then
    printf '\n%s=%s\n' "$name" "$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')" >>.env
  fi
done
