FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --profile dist --locked --package pagu && cp target/dist/pagu /usr/local/bin/

FROM debian:bookworm-slim
# git and Python are for the crabs' own work. Versions follow Debian's security updates.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git python3 python3-venv tini tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --no-create-home pagu \
    && install --directory --owner pagu --group pagu --mode 0700 /data
COPY --from=build /usr/local/bin/pagu /usr/local/bin/

# The home is /data/.pagu, and downloaded models go to /data/.cache.
USER 10001
WORKDIR /data
VOLUME /data
# With WATCHDOG_USEC, a pagu that stalls for five minutes ends, and the restart policy starts it again.
ENV HOME=/data PAGU_HOST=0.0.0.0 PAGU_PORT=7248 WATCHDOG_USEC=300000000
EXPOSE 7248
HEALTHCHECK --start-period=1m CMD ["sh", "-c", "curl --fail --silent --noproxy '*' http://127.0.0.1:$PAGU_PORT/health"]
ENTRYPOINT ["tini", "--", "pagu"]
CMD ["serve"]
