# Lets workers on other machines reach PostgreSQL and Redis. Neither is encrypted: keep to a private network.
services:
  postgres:
    ports:
      - ${PRIVATE_ADDRESS:?set it in .env to this machine's address in the private network}:5432:5432
  redis:
    ports:
      - ${PRIVATE_ADDRESS:?set it in .env to this machine's address in the private network}:6379:6379
