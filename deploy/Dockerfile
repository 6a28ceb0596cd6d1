# Two targets: `service` for everything but training, and `training`, which adds PyTorch.
ARG PYTHON_IMAGE=docker.io/library/python:3.11.13-slim-bookworm

FROM ${PYTHON_IMAGE} AS libraries
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY pyproject.toml constraints.txt ./
# The libraries come before the source, so that a change to Kenpin does not install them again.
RUN python -m venv /opt/kenpin \
    && python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt \
    && /opt/kenpin/bin/pip install --constraint constraints.txt --requirement requirements.txt

FROM libraries AS training-libraries
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']['train'], sep='\n')" > requirements.txt \
    && /opt/kenpin/bin/pip install --constraint constraints.txt --requirement requirements.txt

FROM libraries AS package
COPY . .
RUN /opt/kenpin/bin/pip install --no-deps --prefix /package .

FROM ${PYTHON_IMAGE} AS base
RUN useradd --uid 10001 --user-group --create-home kenpin \
    && install -d -o kenpin -g kenpin -m 700 /var/lib/kenpin /var/cache/kenpin
ENV PATH=/opt/kenpin/bin:$PATH \
    KENPIN_DATA_DIR=/var/lib/kenpin KENPIN_CACHE_DIR=/var/cache/kenpin KENPIN_MODELS_DIR=/var/cache/kenpin/models
USER 10001:10001
WORKDIR /home/kenpin
CMD ["kenpin", "serve", "--host", "0.0.0.0"]

FROM base AS training
COPY --from=training-libraries /opt/kenpin /opt/kenpin
COPY --from=package /package /opt/kenpin

FROM base AS service
COPY --from=libraries /opt/kenpin /opt/kenpin
COPY --from=package /package /opt/kenpin
EXPOSE 8000
