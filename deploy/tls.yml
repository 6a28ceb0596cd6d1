# Adds HTTPS on every address of this machine. See docs/operations.md.
services:
  proxy:
    environment:
      LISTEN_TLS: 0.0.0.0:8443
      TLS_DIR: /etc/kenpin-tls
      # The proxy does not need it, but without it links would name the loopback address.
      KENPIN_PUBLIC_URL: ${KENPIN_PUBLIC_URL:?set it in .env to the https address that people will use}
    volumes:
      - ${TLS_DIR:?set it in .env to the folder of fullchain.pem and privkey.pem}:/etc/kenpin-tls:ro
    ports:
      - ${TLS_PORT:-443}:8443
