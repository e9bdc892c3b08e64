# Atlantis with tfrelay. Unpack the release's Linux archive beside this file first. Its binary is
# static, so it runs on Alpine.
ARG ATLANTIS_IMAGE

# hadolint ignore=DL3006
FROM ${ATLANTIS_IMAGE}
COPY tfrelay tfrelay-plan /usr/local/bin/
COPY repos.yaml /etc/atlantis/repos.yaml
ENV ATLANTIS_REPO_CONFIG=/etc/atlantis/repos.yaml
