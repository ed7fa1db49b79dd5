# From the top of the checkout: docker build -f docker/Dockerfile -t event-lstm .
# BASE is an image of Debian 12 or 13.
ARG BASE=debian:13-slim

FROM ${BASE} AS build
WORKDIR /src
# Before the sources, so that a change to them does not install the compiler again.
COPY scripts/install-packages scripts/find-gcc scripts/packages.txt scripts/
RUN scripts/install-packages build deb
COPY . .
ARG JOBS
RUN make deb JOBS="${JOBS:-$(nproc)}"

FROM ${BASE}
# The package names the libraries that this release needs. The account's number is fixed, so that
# a volume outlives the image.
COPY --from=build /src/build/event-lstm_*.deb /tmp/
RUN groupadd --gid 10001 event-lstm \
    && useradd --uid 10001 --gid 10001 --home-dir /data --shell /usr/sbin/nologin event-lstm \
    && install -d -o event-lstm -g event-lstm -m 700 /data \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        /tmp/event-lstm_*.deb systemd-standalone-sysusers curl tini \
    && apt-get clean \
    && rm -rf /tmp/event-lstm_*.deb /var/lib/apt/lists/*
COPY docker/entrypoint docker/healthcheck /usr/local/bin/
# They come with the modes that the umask of the checkout gave them.
RUN chmod 755 /usr/local/bin/entrypoint /usr/local/bin/healthcheck

ENV EVENT_LSTM_DATA=/data EVENT_LSTM_LISTEN=0.0.0.0:8080
USER 10001:10001
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["healthcheck"]
# Process 1 ignores the signals that it has no handler for, so tini takes that place.
ENTRYPOINT ["tini", "--", "entrypoint"]
CMD ["serve"]
