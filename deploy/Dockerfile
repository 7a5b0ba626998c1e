# One image for the controller, the migration and the executor. Build it with `make image`.

# Any Debian or Ubuntu that has Python 3.11 or later, with venv.
ARG BASE_IMAGE=python:3.11-slim-bookworm


FROM ${BASE_IMAGE} AS package
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY requirements.lock ./
RUN python3 -m venv /tools && /tools/bin/pip install --constraint requirements.lock hatchling
COPY . .
# Only the sandbox needs py-rattler.
RUN /tools/bin/hatchling build --target wheel \
    && python3 -m venv --without-pip /app \
    && /tools/bin/pip --python /app/bin/python install --no-deps dist/*.whl \
    && python3 -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
        < pyproject.toml | grep -v '^py-rattler' > requirements.txt


FROM ${BASE_IMAGE}
ENV PATH=/app/bin:${PATH} PYTHONUNBUFFERED=1
ENTRYPOINT ["tally"]
CMD ["controller"]
RUN apt-get update && apt-get install --yes --no-install-recommends busybox-static \
    && apt-get clean && rm -r /var/lib/apt/lists/*
COPY --from=package /source/requirements.txt /source/requirements.lock /app/
RUN python3 -m venv /tools && python3 -m venv --without-pip /app \
    && /tools/bin/pip --python /app/bin/python install --no-cache-dir --disable-pip-version-check \
        --requirement /app/requirements.txt --constraint /app/requirements.lock \
    && rm -r /tools
# Our own code comes last, so that most upgrades pull a few megabytes.
COPY --from=package /app /app
USER 65532:65532
