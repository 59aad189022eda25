# `make docker CODE=~/code` writes the .env that this needs, and starts it. See docs/docker.md.
name: pr-monitor

x-service: &service
  build:
    context: .
    args:
      BASE_IMAGE: ${PRM_BASE_IMAGE:?run make docker}
      CLAUDE_CODE_VERSION: ${PRM_CLAUDE_CODE_VERSION:-latest}
      USER_ID: ${PRM_UID:?run make docker}
      GROUP_ID: ${PRM_GID:?run make docker}
  user: ${PRM_UID}:${PRM_GID}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}  # It rotates.
  depends_on:
    redis: {condition: service_healthy}

x-settings: &settings
  PR_MONITOR_REDIS_URL: redis://:${PRM_REDIS_PASSWORD:?run make docker}@redis:6379/0
  PR_MONITOR_HOME: ${PRM_HOME:?run make docker}
  PR_MONITOR_CONFIG: /etc/pr-monitor/${PRM_CONFIG_NAME:?run make docker}
  PR_MONITOR_BOX: ${PR_MONITOR_BOX:-}
  TZ: ${TZ:-UTC}

# The folder, since the file is replaced by rename. Not at the same path, since on a Mac that is also `home`.
x-config: &config {type: bind, source: "${PRM_CONFIG_DIR:?run make docker}", target: /etc/pr-monitor, read_only: true}

services:
  redis:
    image: redis:7-alpine
    user: redis
    init: true
    restart: unless-stopped
    logging: {driver: local}
    environment:
      REDISCLI_AUTH: ${PRM_REDIS_PASSWORD}
    # The settings go in on standard input, which keeps the password off the command line.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass $$REDISCLI_AUTH
        appendonly yes
        appendfsync always
        auto-aof-rewrite-min-size 16mb
        save ""
        END
    ports: ["127.0.0.1:${PRM_REDIS_PORT:?run make docker}:6379"]
    volumes: ["store:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -qx PONG]
      interval: 5s

  worker:
    <<: *service
    command: [pr-monitor, up]
    stop_grace_period: 20s  # It takes up to 10 s to end its agents and record their runs.
    env_file: .env
    environment:
      <<: *settings
      PR_MONITOR_DASHBOARD: "off"
      PR_MONITOR_SANDBOX: "false"  # It needs user namespaces, which the container is denied.
    # No mount is inside another, since Docker Desktop can drop such a one. The worker's ~ has links to the rest.
    volumes:
      - {type: bind, source: "${PRM_HOME}/container", target: /var/lib/developer}
      - {type: bind, source: "${PRM_HOME}", target: "${PRM_HOME}"}
      - {type: bind, source: "${PRM_CODE:?run make docker}", target: "${PRM_CODE}"}
      - {type: bind, source: "${PRM_SSH_DIR:?run make docker}", target: "${PRM_USER_HOME:?run make docker}/.ssh", read_only: true}
      - {type: bind, source: "${PRM_CLAUDE_DIR}/skills", target: "${PRM_USER_HOME}/.claude/skills", read_only: true}
      - {type: bind, source: "${PRM_CLAUDE_DIR}/commands", target: "${PRM_USER_HOME}/.claude/commands", read_only: true}
      - *config

  dashboard:
    <<: *service
    command: [/opt/pr-monitor/bin/python, -P, -m, worker.service, web]
    environment:
      <<: *settings
      PR_MONITOR_DASHBOARD: 0.0.0.0:9181
    ports: ["127.0.0.1:${PRM_DASHBOARD_PORT:?run make docker}:9181"]
    volumes:
      - {type: bind, source: "${PRM_HOME}", target: "${PRM_HOME}"}  # A pause is a file there.
      - *config
    healthcheck:  # For the whole service: it fails when the workers are silent or ticks are overdue.
      test: [CMD, curl, -sS, --fail-with-body, --noproxy, "*", "http://127.0.0.1:9181/healthz"]
      interval: 30s
      timeout: 10s
      start_period: 30s

volumes:
  store:
