#!/bin/sh
# Starts nginx as any user, in a folder of its own, with the part of its configuration that the environment decides.
set -eu
folder=${TMPDIR:-/tmp}/proxy
mkdir -p "$folder"
cp "$(dirname "$0")/nginx.conf" "$folder"
{
  echo "listen $LISTEN;"
  # An address in a variable is looked up again, so a service that restarts with a new one is found.
  echo "set \$gateway $GATEWAY; set \$review $REVIEW;"
  awk '$1 == "nameserver" && $2 !~ /:/ { print "resolver " $2 " valid=2s ipv6=off;"; exit }' /etc/resolv.conf
  if [ -n "${LISTEN_TLS:-}" ]; then
    echo "listen $LISTEN_TLS ssl; ssl_certificate $TLS_DIR/fullchain.pem; ssl_certificate_key $TLS_DIR/privkey.pem;"
  fi
  if [ -n "${FRONT_PROXY:-}" ]; then
    echo "set_real_ip_from $FRONT_PROXY; real_ip_header X-Forwarded-For;"
  fi
} >"$folder/site.conf"
exec nginx -p "$folder" -c nginx.conf -e stderr
