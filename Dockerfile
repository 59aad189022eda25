# The worker and the dashboard. docs/docker.md says how to set them up.
# Any image on Debian 12, Ubuntu 24.04 or later will do; choose one that has your project's toolchain.
ARG BASE_IMAGE=debian:trixie-slim
# pr-monitor's own Python. It is built on the oldest of those systems, so that it runs on them all.
ARG PYTHON_IMAGE=python:3.14-slim-bookworm

FROM ${PYTHON_IMAGE} AS python

FROM ${BASE_IMAGE} AS system
USER root
# python3 is for the project, and also brings the shared libraries that pr-monitor's Python needs.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates curl git jq make openssh-client python3 python3-venv tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && { dpkg --compare-versions "$(git --version | cut -d' ' -f3)" ge 2.38 \
      || { echo 'pr-monitor needs git 2.38 or later; choose a newer base image' >&2; exit 1; }; }

# Each of these is one file. Node.js stays in this stage, so it cannot shadow the project's own.
FROM system AS tools
ARG CLAUDE_CODE_VERSION=latest
RUN { command -v npm \
      || { apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends npm; }; } \
 && npm install --global --prefix /tmp/npm "@anthropic-ai/claude-code@${CLAUDE_CODE_VERSION}" \
 && install -D /tmp/npm/bin/claude /tools/claude \
 && /tools/claude --version
# Not the distribution's gh: GitHub refuses its `gh pr edit`, which a team's own skills may switch labels with.
ARG GH_VERSION=2.83.2
ARG GH_RELEASES=https://github.com/cli/cli/releases/download
RUN name="gh_${GH_VERSION}_linux_$(dpkg --print-architecture)" \
 && curl -fsSL -o /tmp/gh.tar.gz "${GH_RELEASES}/v${GH_VERSION}/${name}.tar.gz" \
 && tar -xzf /tmp/gh.tar.gz -C /tools --no-same-owner --strip-components=2 "${name}/bin/gh" \
 && /tools/gh --version

FROM system
COPY --from=tools /tools/ /usr/local/bin/
COPY --from=python /usr/local /opt/python
COPY . /usr/src/pr-monitor
RUN /opt/python/bin/python3 -m venv /opt/pr-monitor \
 && /opt/pr-monitor/bin/pip install --no-cache-dir /usr/src/pr-monitor \
 && ln -s /opt/pr-monitor/bin/pr-monitor /opt/pr-monitor/bin/enqueue-monitor /usr/local/bin/

# https: GH_TOKEN for github.com, and ~/.git-credentials for the rest. ssh: a Mac's config must not be an error.
# ssh also needs the uid in /etc/passwd. The first entry wins, so the base image may have that uid already.
ARG USER_ID=1000
ARG GROUP_ID=1000
# Not the path of the user's home on the host: what is mounted there must not be inside another mount.
ENV HOME=/var/lib/developer
RUN git config --system credential.helper store \
 && git config --system credential.https://github.com.helper '' \
 && git config --system --add credential.https://github.com.helper '!gh auth git-credential' \
 && git config --system core.sshCommand 'ssh -o BatchMode=yes -o IgnoreUnknown=UseKeychain' \
 && passwd="$(cat /etc/passwd)" \
 && printf '%s\n' "developer:x:${USER_ID}:${GROUP_ID}::${HOME}:/bin/bash" "$passwd" > /etc/passwd \
 && { getent group "${GROUP_ID}" || echo "developer:x:${GROUP_ID}:" >> /etc/group; } \
 && install -d -o "${USER_ID}" -g "${GROUP_ID}" "${HOME}"

ENV SHELL=/bin/bash LANG=C.UTF-8 DISABLE_AUTOUPDATER=1
USER ${USER_ID}:${GROUP_ID}
WORKDIR /
ENTRYPOINT []
CMD ["pr-monitor", "up"]
