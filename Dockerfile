# The tfrelay sidecar. The runtime image needs a glibc at least as new as the build image's.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
# `dev` builds much sooner, for trying the image out.
ARG PROFILE=release
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/var/cache/target \
    cargo install --locked --no-track --path proxy --profile "${PROFILE}" \
        --target-dir /var/cache/target --root /installed \
    && mkdir /empty

FROM ${RUNTIME_IMAGE}
# Providers run in this image, and call their APIs over TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /installed/bin/tfrelay /usr/local/bin/
COPY LICENSE /usr/share/doc/tfrelay/
# A new named volume takes its owner from the directory that it covers.
COPY --from=build --chown=65532:65532 /empty /home/tfrelay
COPY --from=build --chown=65532:65532 /empty /run/tfrelay
COPY --from=build --chown=65532:65532 /empty /var/cache/tfrelay
COPY --from=build --chown=65532:65532 /empty /workspace
ENV HOME=/home/tfrelay TFRELAY_CACHE_DIR=/var/cache/tfrelay
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tfrelay"]
CMD ["serve", "--socket", "/run/tfrelay/relay.sock"]
