# Stands in for the official postgres image, in all that the chart relies on: user 999, the server's programs on
# PATH, and SIGINT to stop.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN groupadd --gid 999 postgres && useradd --uid 999 --gid 999 postgres \
    && mkdir /etc/postgresql-common && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends postgresql-15 \
    && rm -r /var/lib/apt/lists /var/cache/apt /usr/lib/*/libLLVM* /usr/lib/*/libz3* /usr/lib/postgresql/15/lib/llvmjit* \
        /usr/lib/postgresql/15/lib/bitcode /usr/share/locale /usr/share/doc /usr/share/i18n
ENV PATH=${PATH}:/usr/lib/postgresql/15/bin
STOPSIGNAL SIGINT
