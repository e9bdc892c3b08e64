# A job's image: the sidecar's plus core, so that client and server are the same version.
ARG TFRELAY_IMAGE=tfrelay:0.1.0
ARG CORE_IMAGE=hashicorp/terraform:1.15.5

FROM ${CORE_IMAGE} AS core

FROM ${TFRELAY_IMAGE}
ARG CORE_PATH=/bin/terraform
COPY --from=core ${CORE_PATH} /usr/local/bin/
WORKDIR /workspace
CMD ["--server", "/run/tfrelay/relay.sock", "terraform", "plan"]
