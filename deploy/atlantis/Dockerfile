# Atlantis with tfrelay. Unpack the release's Linux archive beside this file first. Its binary is
# static, so it runs on Alpine.
ARG ATLANTIS_IMAGE

# hadolint ignore=DL3006
FROM ${ATLANTIS_IMAGE}
COPY tfrelay tfrelay-plan tfrelay-wrap tfrelay-wrapper /usr/local/bin/
USER 0
RUN tfrelay-wrap /usr/local/bin/terraform /usr/local/bin/terraform[0-9]* /usr/local/bin/tofu /usr/local/bin/tofu[0-9]*
# Atlantis's own image ends with this user.
# hadolint ignore=DL3066
USER atlantis
COPY repos.yaml /etc/atlantis/repos.yaml
ENV ATLANTIS_REPO_CONFIG=/etc/atlantis/repos.yaml
